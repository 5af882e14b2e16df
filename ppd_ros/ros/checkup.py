"""What `ppd doctor` looks at: each object's topics, and its poses as the node would track them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ppd_ros.obstacles.alignment import align
from ppd_ros.obstacles.scans import FIXED
from ppd_ros.ros import watchdog
from ppd_ros.ros.bases import BaseLinks
from ppd_ros.ros.findings import Finding, publisher_findings, scan_findings, sensing_findings
from ppd_ros.ros.heartbeat import ROSTER
from ppd_ros.ros.inputs import full_name, listen_to_interlocks
from ppd_ros.ros.isolation import SIMULATED
from ppd_ros.ros.observer import Observer
from ppd_ros.ros.obstacles import listen_to_obstacles
from ppd_ros.ros.remote import Remote
from ppd_ros.ros.session import DISCOVERY, Session, ros_time
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.messages import POSE_TYPES
from ppd_ros.supervisor.health import ERROR, WARN, skewed
from ppd_ros.supervisor.parameters import Parameters
from ppd_ros.supervisor.state import describe
from ppd_ros.supervisor.supervisor import Supervisor

OURS = ("tidy", "tidy_doctor", watchdog.NAME)  # may publish commands, as may robots' watchdogs


class Report(NamedTuple):
    subject: str
    facts: list[str]
    findings: list[Finding]


class Checkup:
    """It publishes nothing."""

    def __init__(
        self, session: Session, remote: Remote, scene: Scene, parameters: Parameters
    ) -> None:
        self._session, self._node = session, session.node
        self._scene, self._parameters, self.remote = scene, parameters, remote
        self.supervisor = Supervisor(
            scene, None, parameters.supervisor, parameters.sources, senses=parameters.senses
        )
        self.supervisor.ask(None, parameters.node.absent, parameters.node.pinned)
        self.observer = Observer(self._node, scene, parameters.sources, self.supervisor.observe)
        self.supervisor.obstacles.take_frames(self.observer.sources)
        listen_to_obstacles(self._node, self.supervisor)
        listen_to_interlocks(self._node, parameters.node, self.supervisor)
        self.bases = BaseLinks(self._node, parameters.bases)

    def watch(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self.step()

    def step(self) -> None:
        """Listens for one period."""
        self._session.spin(1 / self._parameters.supervisor.rate)
        self._session.hear_all()
        if self._session.interrupted:
            raise KeyboardInterrupt
        self.supervisor.step(ros_time(self._node))

    def connect_bases(self) -> None:
        """Waits for those that have been discovered, and have yet to connect."""
        until = time.monotonic() + DISCOVERY
        while True:
            for base in self.bases.each:
                base.discover()
            if time.monotonic() > until or not any(base.connecting for base in self.bases.each):
                return
            self.step()

    def unseen(self, among: np.ndarray) -> str:
        """The objects whose poses have stopped. A nudged one would pass for having jumped."""
        tracker, now = self.supervisor.tracker, ros_time(self._node)
        silent = [
            not source.quiet_at_rest and (bool(feed.problem) or now - feed.heard > feed.timeout)
            for feed, source in zip(tracker.feeds, self._parameters.sources, strict=True)
        ]
        return describe(self._scene.names, among & silent, lambda _: "its poses have stopped")

    def reports(self) -> list[Report]:
        """One for each object, in the scene's order, and one for the room."""
        self.connect_bases()
        topics = dict(self._node.get_topic_names_and_types())
        reports = []
        for index, health in enumerate(self.supervisor.health()):
            report = Report(health.name, [], [])
            reports.append(report)
            if health.name in self._parameters.node.absent:
                report.facts.append("absent")
                continue
            self._check_publishers(index, topics, report)
            feed = self.supervisor.tracker.feeds[index]
            if not report.findings:
                report.findings.extend(sensing_findings(health, feed))
            if feed.changed > -np.inf:
                rate = f"{1 / feed.interval:.0f} Hz" if feed.interval else "never changing"
                late = f"{1000 * feed.clock.latency:.0f} ms late"
                report.facts.append(
                    f"{rate}, {'delay unknown' if skewed(feed.clock) else late}, noise "
                    f"{1000 * feed.noise[0]:.1f} mm and {np.degrees(feed.noise[1]):.2f}°"
                )
            if health.name not in self._parameters.node.pinned:
                self._check_base(index, report)
            self._check_scans(index, report)
        self._check_scans(FIXED, room := Report("the room", [], list(self._room_findings())))
        return [*reports, room]

    def _check_scans(self, owner: int, report: Report) -> None:
        now, poses = ros_time(self._node), self.observer.latest()
        for topic, lidar in self.supervisor.obstacles.lidars.items():
            lidar.expected |= bool(self._node.count_publishers(topic))
            if lidar.owner != owner or not lidar.expected:
                continue
            name, fit = full_name(self._node, topic), align(self._scene, poses, lidar)
            if fit:
                report.facts.append(f"{name}: {fit.share:.0%} of returns are walls or objects")
            problem = f"the scan on {name} {lidar.problem}" if lidar.problem else lidar.silence(now)
            report.findings.extend(scan_findings(report.subject, problem, fit, owner == FIXED))

    def _check_publishers(self, index: int, topics: dict[str, list[str]], report: Report) -> None:
        source = self._parameters.sources[index]
        inputs = {"tf": [source.tf_topic], "amcl": [source.topic, source.odom_topic]}
        wanted = {each.topic: each.type_name for each in self.observer.sources.subscriptions}
        for relative in inputs.get(source.kind, [source.topic]):
            topic = full_name(self._node, relative)
            publishers = self._node.get_publishers_info_by_topic(topic)
            frame = self.observer.frames.get(topic)
            where = "" if frame is None else f", in frame '{frame}'"
            report.facts.extend(f"{topic} from {_endpoint(each)}{where}" for each in publishers)
            similar = [
                other
                for other, types in topics.items()
                if report.subject in other.split("/")
                and set(types) & set(POSE_TYPES.values())
                and self._node.count_publishers(other)
                and SIMULATED not in other.split("/")
            ]
            offered = [each.topic_type for each in publishers]
            report.findings.extend(publisher_findings(topic, wanted[relative], offered, similar))

    def _check_base(self, index: int, report: Report) -> None:
        base = self.bases.each[index]
        report.facts.extend(f"{base.topic} to {_endpoint(each)}" for each in base.subscribers)
        if not base.subscribers:
            report.findings.append(
                Finding(ERROR, base.problem, "start the base, or set base.topic")
            )
        elif base.problem:
            report.findings.append(Finding(ERROR, base.problem))
        publishers = self._node.get_publishers_info_by_topic(base.topic)
        watchdogs = self._node.get_subscriptions_info_by_topic(full_name(self._node, ROSTER))
        ours = {*OURS, *(each.node_name for each in watchdogs)}
        if rivals := sorted({each.node_name for each in publishers} - ours):
            problem = f"{base.topic} is also published by {', '.join(rivals)}"
            fix = "keep that silent during a run, or put twist_mux in between"
            report.findings.append(Finding(WARN, problem, fix))

    def _room_findings(self) -> Iterator[Finding]:
        node, parameters = self._node, self._parameters
        absent = self._scene.mask(parameters.node.absent)
        poses = np.where(absent[:, None], np.nan, self.observer.latest())
        if overlap := find_overlap(self._scene, poses):
            fix = "move it, or check the scene's room and footprints, and source.marker_offset"
            yield Finding(ERROR, overlap, fix)
        for topic, grid in self.supervisor.obstacles.grids.items():
            if grid.problem:
                yield Finding(ERROR, f"the grid on {full_name(node, topic)} {grid.problem}")
        simulated, clocks = (
            node.get_parameter("use_sim_time").value,
            node.count_publishers("/clock"),
        )
        if simulated and not clocks:
            yield Finding(ERROR, "nothing publishes /clock", "set use_sim_time to false")
        if clocks and not simulated:
            yield Finding(WARN, "something publishes /clock", "set use_sim_time to true")
        needed = {
            parameters.node.people_topic: parameters.supervisor.require_people,
            parameters.node.dead_man_topic: parameters.supervisor.dead_man_timeout > 0,
        }
        for topic in (full_name(node, topic) for topic in needed if needed[topic]):
            if not node.count_publishers(topic):
                yield Finding(ERROR, f"nothing publishes {topic}", "start it: a run needs it")


def _endpoint(endpoint: Any) -> str:
    qos = endpoint.qos_profile
    traits = [qos.reliability.name, qos.durability.name]
    if 0 < (deadline := qos.deadline.nanoseconds * 1e-9) < 1e6:  # "none" is a huge duration
        traits.append(f"deadline {deadline:g} s")
    described = ", ".join(traits).lower().replace("_", " ")
    return f"{endpoint.node_name} ({endpoint.topic_type.rpartition('/')[2]}, {described})"
