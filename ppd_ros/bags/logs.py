"""One object's poses or commands, piled up as a bag is read."""

from __future__ import annotations

from array import array
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ppd_ros.bags.decoding import Block
from ppd_ros.scene.poses import rotated
from ppd_ros.sensing.clocks import SourceClock
from ppd_ros.sensing.messages import StampedPose
from ppd_ros.sensing.rigid import Rigid
from ppd_ros.sensing.source import Reading, Source

# /clock may come only this often [s]. A stamp that is ahead of it by less is on the same clock.
CLOCK_PERIOD = 0.1


@dataclass(frozen=True, eq=False)
class Track:
    """One object's poses or commands."""

    times: np.ndarray  # (samples,) [s] since the first message, in order
    values: np.ndarray  # (samples, 3)

    def __getitem__(self, chosen: slice | np.ndarray) -> Track:
        return Track(self.times[chosen], self.values[chosen])


class Log:
    """Rows of a time and three values."""

    def __init__(self) -> None:
        self._rows = array("d")

    def add(self, time: float, values: tuple[float, float, float]) -> None:
        self._rows.extend((time, *values))

    def add_all(self, times: np.ndarray, values: np.ndarray) -> None:
        self._rows.frombytes(np.column_stack([times, values]).tobytes())

    def add_twists(self, block: Block) -> None:
        self.add_all(block.elapsed, block.values[:, [0, 1, 5]])

    def track(self) -> Track:
        table = np.frombuffer(self._rows).reshape(-1, 4)
        if not (np.diff(table[:, 0]) > 0).all():
            table = table[::-1]  # of two at one moment, the later counts
            table = table[np.unique(table[:, 0], return_index=True)[1]]
        return Track(table[:, 0], np.nan_to_num(table[:, 1:], copy=False, posinf=0.0, neginf=0.0))


class PoseLog(Log):
    """The poses that the node would have believed, timed as they were taken."""

    def __init__(self, simulated_time: bool) -> None:
        super().__init__()
        self._slack = CLOCK_PERIOD if simulated_time else 0.0
        self.problems: Counter[str] = Counter()
        self._clock = SourceClock()

    def add_reading(self, reading: Reading, elapsed: float, now: float) -> None:
        if reading.problem:
            self.problems[reading.problem] += 1
        elif (taken := self._clock.taken(reading.stamp, now + self._slack)) is not None:
            self.add(elapsed + (taken - now), (reading.x, reading.y, reading.yaw))

    def add_poses(self, source: Source, frame: str, block: Block) -> None:
        """Poses in the scene's `frame`. Those that are not plainly sound are left to `source`."""
        plain, poses = _plain_poses(source, block.values)
        # The source judges a pose at the origin by the one before, so it sees those too.
        for row in np.flatnonzero(~plain | np.append(~plain[1:], True)):
            sensed = StampedPose(block.stamps[row], frame, Rigid(*block.values[row].tolist()))
            reading = source.read(sensed, block.clock[row])
            if reading.problem:
                self.problems[reading.problem] += 1
            poses[row] = reading.x, reading.y, reading.yaw
        sound = ~np.isnan(poses[:, 0])
        stamps, now = block.stamps[sound], block.clock[sound]
        heard = (now + self._slack).tolist()
        taken = np.array(list(map(self._clock.taken, stamps.tolist(), heard)), float)
        new = ~np.isnan(taken)
        self.add_all((block.elapsed[sound] + (taken - now))[new], poses[sound][new])


def _plain_poses(source: Source, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are finite, off the origin and upright, and what `source` makes of those."""
    pose = Rigid(*values.T)
    x, y, _, qx, qy, qz, qw = pose.from_y_up() if source.settings.y_up else pose
    forward, left, heading = source.settings.marker_offset
    with np.errstate(all="ignore"):
        upright = qz * qz + qw * qw
        plain = np.isfinite(np.square(values).sum(axis=1)) & values[:, :3].any(axis=1)
        plain &= (upright > 0.5) & (qx * qx + qy * qy < 0.1 * upright)  # under 35° of tilt
        yaw = np.arctan2(2 * (qw * qz + qx * qy), qw * qw + qx * qx - qy * qy - qz * qz) - heading
        position = np.column_stack([x, y]) - rotated(np.array([forward, left]), yaw)
    return plain, np.column_stack([position, yaw])
