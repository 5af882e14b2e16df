"""The simulated room as a node. It publishes poses and obeys commands, in its own namespace."""

from __future__ import annotations

import itertools
import sys
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String
from std_srvs.srv import Trigger

from ppd_ros.errors import PpdError
from ppd_ros.obstacles.scans import Scan
from ppd_ros.ros.bases import TYPES
from ppd_ros.ros.declare import declare_settings
from ppd_ros.ros.isolation import SIMULATED, is_simulated
from ppd_ros.ros.requests import serve_trigger
from ppd_ros.ros.session import LATCHED, Session, ros_time, run_node
from ppd_ros.ros.startup import find_scene
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.tables import read_starts
from ppd_ros.sensing.messages import read_twist
from ppd_ros.sensing.settings import check_settings, setting
from ppd_ros.shipped import find_model
from ppd_ros.simulation.lidars import NEAREST, SCAN_RATE, scatter
from ppd_ros.simulation.room import Sighting, SimulatedRoom
from ppd_ros.simulation.room_settings import RoomSettings

TICK = 0.01  # s
RETRY = 0.5  # s between attempts to start the run


@dataclass(frozen=True)
class StageSettings:
    model: str = setting("", "The model whose room this is, as a file or a shipped model's name.")
    scene: str = setting("", "A scene file, in place of the model's.")
    starts: str = setting("", "A starts file, whose first run is used. Empty means a random mess.")
    absent: tuple[str, ...] = setting((), "Objects that are not in the room.")
    command_type: str = setting("TwistStamped", "What the bases take.", choices=tuple(TYPES))
    clutter: int = setting(0, "Boxes on the floor. With any, each object has a lidar.", (0, 100))
    autostart: bool = setting(False, "Call tidy/start once the tidy node is ready.")

    def __post_init__(self) -> None:
        check_settings(self)


class RoomNode:
    """Under `use_sim_time` it is the source of time, which it publishes on `clock`."""

    def __init__(
        self, session: Session, scene: Scene, room: SimulatedRoom, stage: StageSettings
    ) -> None:
        self._session, self._room, self._frame = session, room, scene.frame
        self._node = node = session.node
        self._seeds = itertools.count(room.settings.seed + 1)
        self._publishers = []
        for index, name in enumerate(scene.names):
            self._publishers.append(
                node.create_publisher(PoseStamped, f"{name}/pose", qos_profile_sensor_data)
            )
            obey = partial(self._obey, index)
            node.create_subscription(TYPES[stage.command_type], f"{name}/cmd_vel", obey, 1)
        self._scanners = [
            node.create_publisher(LaserScan, f"{name}/scan", qos_profile_sensor_data)
            for name in scene.names * bool(room.settings.scan_rate)
        ]
        simulated = node.get_parameter("use_sim_time").value
        self._clock = node.create_publisher(Clock, "clock", 1) if simulated else None
        self._began, self._epoch = time.monotonic(), 0.0 if simulated else ros_time(node)
        self._starter = Starter(session) if stage.autostart else None
        if stage.model:
            serve_trigger(node, "room/mess", partial(self._mess, scene, replace(stage, starts="")))

    def run(self) -> None:
        while not self._session.interrupted:
            self._session.spin(TICK)
            sightings = self._room.advance(time.monotonic() - self._began)
            if self._clock:
                self._clock.publish(Clock(clock=self._stamp(self._room.time)))
            for sighting in sightings:
                self._publish(sighting)
            if self._starter:
                self._starter.attempt()

    def _mess(self, scene: Scene, stage: StageSettings) -> str:
        if self._room.commands.any():
            raise PpdError("the room is moving; stop it first")
        self._room.place(first_poses(scene, stage, next(self._seeds)))
        self._room.boxes = scatter(scene, self._room.poses, stage.clutter, np.random.default_rng())
        return "the room is a mess again"

    def _obey(self, index: int, message: Any) -> None:
        self._room.send(index, read_twist(message))

    def _publish(self, sighting: Sighting) -> None:
        message = PoseStamped()
        stamp = self._stamp(sighting.stamp + self._room.settings.stamp_error)
        message.header.stamp, message.header.frame_id = stamp, self._frame
        at, turn = message.pose.position, message.pose.orientation
        for index, pose in sighting.poses.items():
            at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = map(float, pose)
            self._publishers[index].publish(message)
        for index, scan in sighting.scans.items():
            self._scanners[index].publish(scan_message(scan, stamp))

    def _stamp(self, room_time: float) -> Any:
        return Time(nanoseconds=round(max(self._epoch + room_time, 0.0) * 1e9)).to_msg()


def scan_message(scan: Scan, stamp: Any) -> LaserScan:
    message = LaserScan(angle_min=scan.first, angle_increment=scan.step)
    message.header.stamp, message.header.frame_id = stamp, scan.frame
    message.angle_max = scan.first + scan.step * (len(scan.ranges) - 1)
    message.range_min, message.range_max = NEAREST, scan.farthest
    message.ranges = scan.ranges.tolist()
    return message


class Starter:
    """Starts one run. It asks only a node that is `ready`, so it never overrides a stop."""

    def __init__(self, session: Session) -> None:
        self._logger = session.node.get_logger()
        self._client: Any = session.node.create_client(Trigger, "tidy/start")
        session.node.create_subscription(String, "tidy/state", self._on_state, LATCHED)
        self._ready, self._started, self._due = False, False, 0.0

    def attempt(self) -> None:
        wanted = self._ready and not self._started and time.monotonic() > self._due
        if wanted and self._client.service_is_ready():
            self._due = time.monotonic() + RETRY
            self._client.call_async(Trigger.Request()).add_done_callback(self._on_reply)

    def _on_state(self, message: String) -> None:
        self._ready = message.data.startswith("ready")

    def _on_reply(self, future: Any) -> None:
        if future.result().success:
            self._started = True
        elif not self._started:
            self._logger.warning(f"tidy/start: {future.result().message}")


def first_poses(scene: Scene, stage: StageSettings, seed: int) -> np.ndarray:
    if stage.starts:
        poses = next(iter(read_starts(stage.starts, scene, stage.absent).values()))
    elif stage.model:
        from ppd_ros.model.file import load_model
        from ppd_ros.simulation.messes import messes

        model = load_model(find_model(stage.model))
        usual = model.example[[model.scene.names.index(name) for name in scene.names]]
        poses = messes(scene, usual[None], seed)[0]
    else:
        raise PpdError("a scene alone does not say where things stand; give the parameter starts")
    return np.where(scene.mask(stage.absent)[:, None], np.nan, poses)


def run(session: Session) -> None:
    namespace = session.node.get_namespace()
    if not is_simulated(namespace):
        raise PpdError(
            f"the namespace is {namespace}; it must end in /{SIMULATED}, so that simulated "
            "poses can never steer real bases"
        )
    stage, settings = declare_settings(session.node, StageSettings(), RoomSettings())
    scene = find_scene(stage.model, stage.scene)
    poses = first_poses(scene, stage, settings.seed)
    boxes = scatter(scene, poses, stage.clutter, np.random.default_rng(settings.seed))
    if stage.clutter:
        settings = replace(settings, scan_rate=settings.scan_rate or SCAN_RATE)
    room = SimulatedRoom(scene, poses, settings, boxes=boxes)
    RoomNode(session, scene, room, stage).run()


def main() -> int:
    return run_node("room_node", "room", SIMULATED, run)


if __name__ == "__main__":
    sys.exit(main())
