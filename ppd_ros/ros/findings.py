"""What `ppd doctor` concludes from what it saw, each with its fix. It needs no rclpy."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ppd_ros.obstacles.alignment import Alignment
from ppd_ros.scene.poses import wrap
from ppd_ros.sensing.feed import Feed
from ppd_ros.sensing.messages import KINDS
from ppd_ros.supervisor.health import ERROR, WARN, Health, skewed

LEAST_RATE = 10.0  # Hz; slower, and an object at 0.5 m/s goes its tolerance between two poses
LONGEST_LATENCY = 0.15  # s
ASKEW = math.radians(8)  # beyond what noise and uneven wheels turn a short nudge by
UNLIKE = 0.5  # of a scan's returns; if fewer are walls or objects, the scene may be wrong
NEARLY = math.radians(25)
# By a word of the tracker's complaint. The others carry their own fix.
FIXES = {
    "no pose has come": "check that the publisher sees the object, and sends more than once",
    "stopped": "check the line of sight and the network, or set source.quiet_at_rest",
    "zeros": "the tracker has lost the object: check its markers",
    "NaN": "the tracker has lost the object: check its markers",
    "frozen": "the tracker has lost the object: check its markers",
    "no transform": "publish that transform, or set the scene's `frame` to the poses' frame",
    "known only to": "improve the sensing, or widen the type's `tolerance` and train again",
    "claims": "give the localiser a pose, or set source.use_covariance to false",
    "jumped": "make the marker pattern less symmetric, and look for two that are alike",
    "stamp": "have the publisher stamp each pose with the time at which it was taken",
    "needs a pose": "give the localiser its initial pose, set source.tf_topic, or drive 0.3 m",
}


class Finding(NamedTuple):
    level: int  # WARN or ERROR
    problem: str
    fix: str = ""


def publisher_findings(
    topic: str, wanted: str, offered: Sequence[str], similar: Sequence[str]
) -> Iterator[Finding]:
    """`offered` has each publisher's type; `similar` has other pose topics that name the object."""
    if not offered:
        fix = f"set source.topic to {' or '.join(similar)}" if similar else "start the pose driver"
        yield Finding(ERROR, f"nothing publishes {topic}", fix)
    elif wanted not in offered:
        kind = KINDS.get(offered[0])
        fix = f"set source.kind to {kind}" if kind else "set source.topic to a topic of poses"
        yield Finding(ERROR, f"{topic} is a {offered[0]}, not a {wanted}", fix)
    elif len(offered) > 1 and wanted in KINDS:
        yield Finding(ERROR, f"{topic} has {len(offered)} publishers", "stop all but one")


def sensing_findings(health: Health, feed: Feed) -> Iterator[Finding]:
    skew = skewed(feed.clock)
    if health.level >= WARN and health.message != skew:
        fix = next((fix for word, fix in FIXES.items() if word in health.message), "")
        yield Finding(min(health.level, ERROR), health.message, fix)
    if feed.interval > 1.05 / LEAST_RATE:
        problem = f"poses come at only {1 / feed.interval:.1f} Hz"
        yield Finding(WARN, problem, f"raise that to {LEAST_RATE:g} Hz or more")
    if feed.clock.latency > LONGEST_LATENCY:
        problem = f"poses come {feed.clock.latency:.2f} s late by their stamps, which slows a run"
        fix = "look for a queue or a slow network on their way, or for a clock that is behind"
        yield Finding(WARN, problem, fix)
    if skew:
        fix = "synchronise the clocks with chrony, and give use_sim_time to every node or none"
        yield Finding(WARN, skew, fix)


def scan_findings(name: str, problem: str, fit: Alignment | None, fixed: bool) -> Iterator[Finding]:
    if problem:
        yield Finding(ERROR, problem)
    elif fit and fit.better:
        x, y, yaw, side, _ = fit.better
        pose, way_up = f"[{x:.2f}, {y:.2f}, {yaw:.2f}]", str(side < 0).lower()
        fix = f"set objects.{name}.scan.mount to {pose} and scan.upside_down to {way_up}"
        if fixed:
            fix = f"publish its transform as x, y and yaw {pose}{', upside down' * (side < 0)}"
        problem = f"the lidar is not where it is said to be: {fit.better_share:.0%} would fit"
        yield Finding(ERROR, problem, fix)
    elif fit and fit.share < UNLIKE:
        fix = "check the scene's walls; all else that it sees on the floor is driven round"
        yield Finding(WARN, "most of what the lidar sees is not in the scene", fix)


def nudge_findings(
    name: str, moves: Mapping[str, np.ndarray], mover: str | None, marker_heading: float
) -> Iterator[Finding]:
    """`moves` has how the sensed body moved (forward, left, turn) when told to go each way.

    `mover` is the object that moved instead of `name`, if one did. A move of NaN did not show.
    """
    if mover:
        yield Finding(
            ERROR, f"its commands move {mover}", "swap their names in the tracker or on the bases"
        )
        return
    if dead := [axis for axis, move in moves.items() if np.isnan(move).any()]:
        fix = "check that the base is on and enabled, and that the type's `drive` is right"
        told = " or ".join(axis if axis == "turn" else f"go {axis}" for axis in dead)
        yield Finding(ERROR, f"it does not move when told to {told}", fix)
        return
    reverse = "reverse it in the base's driver"
    if moves["turn"][2] < 0:
        yield Finding(ERROR, "it turns clockwise for a positive angular.z", reverse)
    forward = math.atan2(moves["forward"][1], moves["forward"][0])
    backward = abs(wrap(forward - math.pi)) < NEARLY
    if "left" in moves:
        left = math.atan2(moves["left"][1], moves["left"][0])
        # No turn of the marker can make a mirror image.
        if wrap(left - forward) < 0:
            yield Finding(ERROR, f"its linear.{'x' if backward else 'y'} is reversed", reverse)
            return
    if abs(forward) > ASKEW:
        heading = float(wrap(marker_heading - forward))
        fix = f"set the heading in objects.{name}.source.marker_offset to {heading:.2f}"
        if backward and "left" not in moves:
            fix += ", or, if it drove tail first, reverse linear.x in the base's driver"
        yield Finding(ERROR, f"told forward, it moves {math.degrees(forward):.0f}° off that", fix)
