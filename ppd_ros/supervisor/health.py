"""Each object's health, and whether its sensing is fine enough for its tolerance."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from ppd_ros.scene.scene import ObjectType
from ppd_ros.sensing.clocks import SourceClock

if TYPE_CHECKING:
    from ppd_ros.sensing.tracking import Tracker

OK, WARN, ERROR, STALE = range(4)  # the levels of diagnostic_msgs/DiagnosticStatus
FILTERED = 1.2  # of the noise; three standard deviations of the filter's error at rest
# s. A coarse simulated clock accounts for less, and ros2_control drops a command that is 0.5 s off.
SKEWED = 0.2
TIGHT = 0.5  # of the tolerance; sensing that takes more of it earns a warning


class Health(NamedTuple):
    name: str
    level: int
    message: str
    values: dict[str, str]


def too_coarse(tracker: Tracker, index: int, kind: ObjectType, share: float = 1.0) -> str:
    """Why sensing cannot show an object to be within `share` of its tolerance, or ""."""
    feed = tracker.feeds[index]
    position, yaw = (FILTERED * noise * feed.noisy for noise in feed.noise)
    position += feed.accuracy
    if position >= share * kind.position_tolerance:
        known, allowed = f"{100 * position:.1f} cm", f"{100 * kind.position_tolerance:g} cm"
    elif kind.symmetry and yaw >= share * kind.yaw_tolerance:
        known, allowed = f"{math.degrees(yaw):.1f}°", f"{math.degrees(kind.yaw_tolerance):.3g}°"
    else:
        return ""
    return f"its pose is known only to {known}, and the tolerance of type {kind.name} is {allowed}"


def skewed(clock: SourceClock) -> str:
    """How a source's clock differs from ours, or "" if it hardly does."""
    if abs(clock.skew) <= SKEWED:
        return ""
    side = "behind" if clock.skew > 0 else "ahead"
    return f"its clock is {abs(clock.skew):.1f} s {side}, so its stamps do not show its delay"


def object_health(
    tracker: Tracker, index: int, name: str, kind: ObjectType, trouble: str
) -> Health:
    """`trouble` is what the run has to say about the object's base."""
    feed = tracker.feeds[index]
    if not tracker.sound[index]:
        level, message = ERROR if feed.heard > -math.inf else STALE, tracker.problem(index)
    elif message := too_coarse(tracker, index, kind):
        level = ERROR
    elif message := trouble or too_coarse(tracker, index, kind, TIGHT) or skewed(feed.clock):
        level = WARN
    else:
        level, message = OK, "tracked"
    round_trip = feed.clock.latency + tracker.probation.delays[index]
    measured = tracker.probation.passed[index].any()
    values = {
        "rate [Hz]": f"{1 / feed.interval:.1f}" if feed.interval else "unknown",
        "latency [s]": f"{feed.clock.latency:.3f}",
        "command to pose [s]": f"{round_trip:.3f}" if measured else "unknown",
        "clock behind by [s]": f"{feed.clock.skew:.3f}",
        "position noise [m]": f"{feed.noise[0]:.4f}",
        "yaw noise [rad]": f"{feed.noise[1]:.4f}",
        "uncertainty [m]": f"{tracker.uncertainty[index]:.3f}",
    }
    return Health(name, level, message, values)
