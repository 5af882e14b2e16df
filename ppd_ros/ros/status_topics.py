"""What the node tells programs and the console, as JSON: its room, status, results and view."""

from __future__ import annotations

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import shapely
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import String

from ppd_ros.ros.session import LATCHED, ros_time
from ppd_ros.ros.zones import Zones
from ppd_ros.scene.scene_file import scene_to_text
from ppd_ros.shipped import find_model
from ppd_ros.supervisor.parameters import ASKED, NodeSettings
from ppd_ros.supervisor.state import RunState
from ppd_ros.supervisor.status import Status, listed_poses, to_json

if TYPE_CHECKING:
    from ppd_ros.supervisor.supervisor import Supervisor

STATUS_PERIOD = 0.2  # s, unless the state's word changes
VIEW_PERIOD = 0.04  # s; so at each step of the usual rate


class StatusTopics:
    def __init__(self, node: Node, supervisor: Supervisor, zones: Zones) -> None:
        from ppd_ros.supervisor.monitor import Monitor

        self._node, self._supervisor, self._zones = node, supervisor, zones
        self.monitor = Monitor(supervisor)
        self._rooms, self._statuses, self._results = (
            node.create_publisher(String, f"tidy/{name}", LATCHED)
            for name in ("room", "status", "result")
        )
        self._views = node.create_publisher(String, "tidy/view", qos_profile_sensor_data)
        self._status: Status | None = None
        self._result: Status | None = None
        self._status_due = self._view_due = 0.0
        self._model, self._model_path = "", ""
        self._outlined: object = None
        self._outlines: dict[str, list] = {}

    def describe(self, settings: NodeSettings) -> None:
        """Call it when the model, the scene or a parameter has changed."""
        supervisor = self._supervisor
        if settings.model != self._model:  # its file may be gone by the next change of label
            self._model = settings.model
            self._model_path = settings.model and str(find_model(settings.model).resolve())
        known = supervisor.model.arrangements if supervisor.model else ()
        fullest = {
            each.label: each for each in sorted(known, key=lambda a: (len(a.kinds), a.count))
        }
        kinds = supervisor.scene.kinds
        layouts_file = settings.layouts_file
        room = {
            "scene": json.loads(scene_to_text(supervisor.given_scene)),
            "layouts": {
                label: listed_poses(fullest[label].in_order(kinds).usual)
                for label in sorted(fullest, key=str.casefold)
            },
            "model": self._model_path,
            "layouts_file": layouts_file and str(Path(layouts_file).expanduser().absolute()),
            "request": {key: asdict(settings)[key] for key in ASKED},
        }
        self._rooms.publish(String(data=json.dumps(room)))

    def publish(self, state: RunState, at_once: bool = False) -> None:
        monitor, now = self.monitor, time.monotonic()
        if at_once or now > self._status_due or state.word != monitor.status.state:
            self._status_due = now + STATUS_PERIOD
            monitor.update(state, ros_time(self._node))
            if monitor.status != self._status:
                self._status = monitor.status
                self._statuses.publish(String(data=to_json(self._status)))
            if monitor.result is not self._result:
                self._result = monitor.result
                self._results.publish(String(data=to_json(self._result)))
        if now > self._view_due and self._views.get_subscription_count():
            self._view_due = now + VIEW_PERIOD
            self._views.publish(String(data=self._view()))

    def _view(self) -> str:
        supervisor = self._supervisor
        places = supervisor.places if supervisor.running else None
        if (obstacles := supervisor.obstacles.each) is not self._outlined:
            self._outlined, self._outlines = obstacles, {"obstacles": [], "keep_out": []}
            for each in obstacles:
                rings = map(shapely.get_coordinates, shapely.get_rings(each.shape))
                kind = "obstacles" if each.solid else "keep_out"
                self._outlines[kind].append([ring.round(3).tolist() for ring in rings])
        return json.dumps(
            {
                "poses": listed_poses(supervisor.poses),
                "places": [] if places is None else listed_poses(places),
                "people": listed_poses(supervisor.people[:, [0, 1, 4]]),
                "floor": self._outlines | {"zones": self._zones.each},
            }
        )
