"""Tidies the fleet in ir-sim, on that simulator's bases, lidars and pedestrians.

Two pedestrians cross by its open sides, and two boxes lie on the floor. Only the lidars tell of
them. ir-sim judges contact, and the node runs on its time.
"""

from __future__ import annotations

import argparse
import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import irsim
import numpy as np
import shapely
import yaml
from geometry_msgs.msg import PoseStamped, Twist
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan

from benchmarks.product.live import Bench, fill_header, fill_pose, open_bench
from benchmarks.product.sheets import print_rows
from benchmarks.product.shipped_rooms import draw_mess
from ppd_ros.model.file import load_model
from ppd_ros.model.model import Model
from ppd_ros.sensing.rigid import Rigid
from ppd_ros.shipped import find_model
from ppd_ros.simulation.lidars import draw_box, swept

ROOM, TICK = "fleet", 0.05  # s
MOUNT = [0.05, 0.0, 0.5]  # of each lidar on its base
LIDAR = {"name": "lidar2d", "range_min": 0.05, "range_max": 5.0, "angle_range": math.tau}
LIDAR |= {"number": 121, "noise": True, "std": 0.01, "offset": MOUNT}
FIELDS = ("angle_min", "angle_max", "angle_increment", "range_min", "range_max")
LONGEST_RUN = 120.0  # s


def world(model: Model, seed: int) -> dict:
    scene, mess = draw_mess(ROOM, seed)
    (left, bottom), (right, top) = scene.bounds.tolist()
    rng, kind = np.random.default_rng(seed), scene.types[0]
    robot = {"kinematics": {"name": "diff"}, "sensors": [LIDAR]}
    robot["shape"] = {"name": "circle", "radius": kind.footprint.reach}
    robot["vel_max"] = [kind.max_speed, kind.max_turn_rate]
    robot["vel_min"] = [-kind.max_reverse_speed, -kind.max_turn_rate]
    robot["acce"] = [kind.max_accel, kind.max_turn_accel]
    shapes = [{"name": "linestring", "vertices": [[left, y], [right, y]]} for y in (bottom, top)]
    layouts = [layout for each in model.arrangements for layout in each.layout(each.codes[::10])]
    taken = shapely.union_all([swept(scene, poses) for poses in (mess, *layouts)])
    for box in filter(None, (draw_box(scene, taken, rng) for _ in range(2))):
        shapes.append({"name": "polygon", "vertices": shapely.get_coordinates(box)[:-1].tolist()})
    obstacles = [{"shape": shape, "state": [0, 0, 0]} for shape in shapes]
    for start, end in ((left - 2.0, right + 2.0), (right + 3.5, left - 2.0)):
        first, last = rng.uniform(bottom + 1, top - 1, 2).tolist()
        walker = {"kinematics": {"name": "omni"}, "shape": {"name": "circle", "radius": 0.22}}
        walker |= {"state": [start, first, 0], "goal": [end, last, 0]}
        obstacles.append(walker | {"behavior": {"name": "sfm", "vmax": 0.7}})
    size = {"width": right - left + 10, "height": top - bottom, "offset": [left - 5, bottom]}
    return {
        "world": size | {"step_time": TICK, "collision_mode": "unobstructed"},
        "robot": [robot | {"state": pose} for pose in mess.tolist()],
        "obstacle": obstacles,
    }


class Bridge:
    def __init__(self, bench: Bench, model: Model) -> None:
        self._model, node, names = model, bench.node, model.scene.names
        self._commands, self.ticks = np.zeros((len(names), 2)), 0
        self._poses = [node.create_publisher(PoseStamped, f"{name}/pose", 1) for name in names]
        self._scans = [node.create_publisher(LaserScan, f"{name}/scan", 1) for name in names]
        for index, name in enumerate(names):
            node.create_subscription(Twist, f"{name}/cmd_vel", partial(self._obey, index), 1)
        self._clock = node.create_publisher(Clock, "/clock", 1)

    def stage(self, seed: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "world.yaml")).write_text(yaml.dump(world(self._model, seed)))
            options = {"display": False, "disable_all_plot": True, "log_level": "ERROR"}
            self._env = irsim.make(str(path), seed=seed, **options)
        self.nearest_walker, self.contacts = math.inf, dict[int, str]()  # by robot

    @property
    def poses(self) -> np.ndarray:
        return np.array([robot.state[:3, 0] for robot in self._env.robot_list])

    def tick(self, walking: bool) -> None:
        robots, self.ticks = self._env.robot_list, self.ticks + 1
        for walker in (walkers := self._env.obstacle_list[-2:]):
            walker.stop_flag = not walking
        self._env.step([*self._commands[..., None]], list(range(len(robots))))
        gaps = shapely.distance([[each.geometry] for each in walkers], [r.geometry for r in robots])
        self.nearest_walker = min(self.nearest_walker, gaps.min())
        for index, robot in enumerate(robots):
            if robot.collision and index not in self.contacts:
                self.contacts[index] = _contact(
                    robot, [w for w in walkers if w in robot.collision_obj]
                )
        now = self.ticks * TICK
        self._clock.publish(Clock(clock=Time(seconds=now).to_msg()))
        for index, (robot, pose) in enumerate(zip(robots, self.poses, strict=True)):
            fill_header(message := PoseStamped(), now, self._model.scene.frame)
            fill_pose(message.pose.position, message.pose.orientation, Rigid.from_planar(*pose))
            self._poses[index].publish(message)
            if (index + self.ticks) % 2:
                given = robot.get_lidar_scan()
                fill_header(scan := LaserScan(**{k: float(given[k]) for k in FIELDS}), now, "laser")
                scan.ranges = given["ranges"].tolist()
                self._scans[index].publish(scan)

    def _obey(self, index: int, message: Twist) -> None:
        self._commands[index] = message.linear.x, message.angular.z


def _contact(robot: Any, walkers: list) -> str:
    """ir-sim's pedestrians do not always miss a robot that stands."""
    if not walkers:
        return "with a thing"
    x, y = walkers[0].state[:2, 0] - robot.state[:2, 0]
    toward = robot.velocity[0, 0] * math.cos(math.atan2(y, x) - robot.state[2, 0])
    return f"with a walker, while it drove toward them at {toward:.2f} m/s"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--runs", type=int, help="10 by default; their seeds count up from --seed")
    parser.set_defaults(seed=0)


def run(args: argparse.Namespace) -> None:
    seeds = range(args.seed, args.seed + (args.runs or (1 if args.quick else 10)))
    print_rows(["Run", "Time", "State", "Tidy", "Contact", "Least gap to a walker"], _play(seeds))


def _play(seeds: range) -> Iterator[tuple]:
    model = load_model(find_model(ROOM))
    with open_bench("/irsim") as bench:
        bridge, remote = Bridge(bench, model), bench.remote

        def tick(walking: bool = False) -> None:
            bridge.tick(walking)
            bench.session.spin(TICK / 2)

        bench.start_node("tidy_node", model=ROOM, use_sim_time=True, **{"scan.mount": MOUNT})
        bench.wait_for("waiting")
        remote.find(10.0)
        for seed in seeds:
            bridge.stage(seed)
            while not remote.running:
                for _ in range(40):
                    tick()
                if remote.trigger("start").success:
                    bench.wait(lambda: remote.running)
            began = bridge.ticks
            while remote.running and (bridge.ticks - began) * TICK < LONGEST_RUN:
                tick(walking=True)
            took, tidy = f"{(bridge.ticks - began) * TICK:.1f} s", model.judge(bridge.poses).tidy
            gap = f"{bridge.nearest_walker:.2f} m"
            touched = ", ".join(bridge.contacts.values())
            yield seed, took, str(remote.state), tidy, touched or "None", gap
            remote.trigger("stop")
            bench.wait(lambda: not remote.running)
