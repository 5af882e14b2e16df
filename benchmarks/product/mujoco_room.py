"""Tidies a room that MuJoCo simulates, bridged to the tidy node over ROS topics.

A differential base is a body on two driven wheels and two casters, which moves by its wheels'
friction alone. An omnidirectional one slides under a velocity servo of limited force. Bodies
collide. The node gets `Odometry`, sends `Twist`, and runs on MuJoCo's time.
"""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mujoco
import numpy as np
import shapely
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from benchmarks.product.live import Bench, fill_header, fill_pose, open_bench
from benchmarks.product.sheets import print_rows
from ppd_ros.model.stored import stored_scene
from ppd_ros.scene.scene import ObjectType, Scene
from ppd_ros.scene.tables import Run, read_starts, write_paths
from ppd_ros.sensing.messages import read_twist
from ppd_ros.sensing.rigid import Rigid
from ppd_ros.shipped import find_model

TICK, TICKS_PER_POSE = 0.01, 3  # s
MASS, WHEEL_RADIUS, TRACK, HEIGHT = 8.0, 0.04, 0.2, 0.05  # kg and m
ROLLING = 'contype="2" conaffinity="2"'  # meets the floor and nothing that stands on it
LONGEST_RUN = 120.0  # s


def body(name: str, kind: ObjectType) -> tuple[str, str]:
    """The MJCF of one object, and of its motors. Each footprint is one box or circle."""
    (part,) = kind.footprint.parts
    half = part.vertices.max(axis=0)
    shape = f'type="box" size="{half[0]} {half[1]} 0.02"'
    if part.radius:
        shape = f'type="cylinder" size="{part.radius} 0.02"'
    inside = f'<geom {shape} mass="{MASS}"/>'
    if kind.drive == "omni":
        joints = {"x": ("slide", "1 0 0"), "y": ("slide", "0 1 0"), "yaw": ("hinge", "0 0 1")}
        inertia, motors = MASS * (half @ half / 3 + part.radius**2 / 2), ""
        for axis, (joint, direction) in joints.items():
            load, most = (inertia, kind.max_turn_accel) if axis == "yaw" else (MASS, kind.max_accel)
            inside += f'<joint name="{name}_{axis}" type="{joint}" axis="{direction}" '
            inside += f'frictionloss="{0.1 * load}"/>'
            motors += f'<velocity name="{name}_{axis}" joint="{name}_{axis}" kv="{15 * load}" '
            motors += f'forcerange="{-1.3 * load * most} {1.3 * load * most}"/>'
    else:
        inside, motors = inside + "<freejoint/>", ""
        torque = 0.65 * MASS * kind.max_accel * WHEEL_RADIUS
        for side, sign in (("left", 1), ("right", -1)):
            inside += f"""
            <body pos="0 {sign * TRACK / 2} {WHEEL_RADIUS - HEIGHT}">
              <joint name="{name}_{side}" axis="0 1 0" armature="0.001"/>
              <geom type="sphere" size="{WHEEL_RADIUS}" mass="0.2" {ROLLING}/>
            </body>
            <geom type="sphere" size="0.01" pos="{sign * 0.12} 0 {0.0105 - HEIGHT}" mass="0.01"
                  condim="1" priority="1" {ROLLING}/>"""
            motors += f'<velocity name="{name}_{side}" joint="{name}_{side}" kv="0.2" '
            motors += f'forcerange="{-torque} {torque}"/>'
    return f'<body name="{name}" pos="0 0 {HEIGHT}">{inside}</body>', motors


def world(scene: Scene) -> mujoco.MjModel:
    walls = ""
    for ring in shapely.get_rings(shapely.get_parts(scene.floor)):
        corners = shapely.get_coordinates(ring)
        for (x0, y0), (x1, y1) in zip(corners, corners[1:], strict=False):
            ends = f"{x0} {y0} {HEIGHT} {x1} {y1} {HEIGHT}"
            walls += f'<geom type="capsule" size="0.002" fromto="{ends}"/>'
    bodies, motors = zip(*map(body, scene.names, scene.types), strict=True)
    return mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <option timestep="0.002" integrator="implicitfast"/>
      <worldbody>
        <geom name="floor" type="plane" size="0 0 1" {ROLLING}/>{walls}{"".join(bodies)}
      </worldbody>
      <actuator>{"".join(motors)}</actuator>
    </mujoco>""")


class Bridge:
    def __init__(self, bench: Bench, scene: Scene, start: np.ndarray) -> None:
        self._scene, self._model = scene, world(scene)
        self._data = mujoco.MjData(self._model)
        self._commands = np.zeros((len(scene.names), 3))
        self._publishers = []
        for index, name in enumerate(scene.names):
            self._publishers.append(bench.node.create_publisher(Odometry, f"{name}/odom", 1))
            bench.node.create_subscription(Twist, f"{name}/cmd_vel", partial(self._obey, index), 1)
        self._clock = bench.node.create_publisher(Clock, "/clock", 1)
        self._ticks, self._began = 0, time.monotonic()
        self.place(start)
        bench.node.create_timer(TICK, self._catch_up)

    def place(self, poses: np.ndarray) -> None:
        self._data.qvel[:] = 0.0
        for name, kind, pose in zip(self._scene.names, self._scene.types, poses, strict=True):
            first = self._model.jnt_qposadr[self._model.body(name).jntadr[0]]
            x, y, _, _, _, qz, qw = Rigid.from_planar(*pose)
            values = pose if kind.drive == "omni" else (x, y, HEIGHT, qw, 0.0, 0.0, qz)
            self._data.qpos[first : first + len(values)] = values
        mujoco.mj_forward(self._model, self._data)
        self.times, self.path, self.touched = [self._data.time], [poses], False

    def _obey(self, index: int, message: Twist) -> None:
        self._commands[index] = read_twist(message)

    def _catch_up(self) -> None:
        while self._data.time < time.monotonic() - self._began:
            self._drive()
            mujoco.mj_step(self._model, self._data, round(TICK / self._model.opt.timestep))
            self.touched |= bool(
                (self._data.contact.geom != self._model.geom("floor").id).all(1).any()
            )
            self._clock.publish(Clock(clock=Time(seconds=self._data.time).to_msg()))
            self._ticks += 1
            if self._ticks % TICKS_PER_POSE == 0:
                self._publish()

    def _pose(self, name: str) -> Rigid:
        state = self._data.body(name)
        return Rigid(*state.xpos, *state.xquat[1:], state.xquat[0])

    def _drive(self) -> None:
        scene = self._scene
        for name, kind, command in zip(scene.names, scene.types, self._commands, strict=True):
            forward, left, turn = command
            if kind.drive == "omni":
                yaw = self._pose(name).planar()[2]
                cos, sin = math.cos(yaw), math.sin(yaw)
                wanted = {
                    "x": cos * forward - sin * left,
                    "y": sin * forward + cos * left,
                    "yaw": turn,
                }
            else:
                wanted = {
                    "left": (forward - turn * TRACK / 2) / WHEEL_RADIUS,
                    "right": (forward + turn * TRACK / 2) / WHEEL_RADIUS,
                }
            for motor, speed in wanted.items():
                self._data.actuator(f"{name}_{motor}").ctrl = speed

    def _publish(self) -> None:
        poses = [self._pose(name) for name in self._scene.names]
        self.times.append(self._data.time)
        self.path.append(np.array([pose.planar() for pose in poses]))
        for publisher, pose in zip(self._publishers, poses, strict=True):
            message = Odometry()
            fill_header(message, self._data.time, self._scene.frame)
            fill_pose(message.pose.pose.position, message.pose.pose.orientation, pose)
            publisher.publish(message)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a model file, or a shipped model's name")
    parser.add_argument("starts", type=Path, help="with --quick, only the first is run")
    parser.add_argument("paths", type=Path, help="written for the referee to score")


def run(args: argparse.Namespace) -> None:
    print_rows(["Run", "State", "Contact"], _play(args))


def _play(args: argparse.Namespace) -> Iterator[tuple[str, str, bool]]:
    scene, runs = stored_scene(find_model(args.model)), {}
    starts = list(read_starts(args.starts, scene).items())[: 1 if args.quick else None]
    with open_bench("/mujoco") as bench:
        bridge = Bridge(bench, scene, starts[0][1])
        settings = {"model": args.model, "use_sim_time": True, "source.kind": "odometry"}
        bench.start_node("tidy_node", **settings)
        bench.wait_for("ready")
        for run, start in starts:
            bridge.place(start)
            bench.session.spin(1.0)
            bench.start_run()
            bench.wait_for("tidying")
            bench.session.spin(LONGEST_RUN, lambda: not bench.remote.running)
            yield run, str(bench.remote.state), bridge.touched
            bench.remote.trigger("stop")
            bench.session.spin(1.0)
            runs[run] = Run(np.array(bridge.times) - bridge.times[0], np.array(bridge.path))
    write_paths(args.paths, scene, runs)
