"""A bag's messages as the node would hear them: on its clock, and through its pose sources."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import partial

from ppd_ros.bags.listing import topics_of
from ppd_ros.bags.reader import Bag
from ppd_ros.sensing.messages import POSE_TYPES, TF_TYPE, TF_TYPES
from ppd_ros.sensing.sources import Sources

Handler = Callable[[bytes, float], None]  # takes a serialised message, and the clock [s]

CLOCK = "/clock"
CLOCK_TYPES = ("rosgraph_msgs/msg/Clock",)
SET_BACK = 1.0  # s; a clock that falls by less is two threads logging out of turn
SET_FORWARD = 3600.0  # s; longer silence is a clock being set, as from zero to the present


def has_simulated_time(bag: Bag) -> bool:
    return CLOCK in topics_of(bag, CLOCK_TYPES)


def timed(bag: Bag, topics: Collection[str]) -> Iterator[tuple[str, float, float, bytes, int]]:
    """Each message's topic, time since the first [s], clock [s], bytes and log time [ns].

    The clock is the log time, or simulated time if the bag holds it: a simulator may run at any
    pace. Time elapsed goes on evenly where the clock was set.
    """
    simulated = _SimulatedTime() if has_simulated_time(bag) else None
    elapsed, latest = 0.0, None
    for topic, logged, data in bag.raw({*topics, CLOCK} if simulated else topics):
        now = logged * 1e-9
        if simulated:
            if topic == CLOCK:
                clock = bag.decode(topic, data).clock
                simulated.set(now, clock.sec + clock.nanosec * 1e-9)
                continue
            now = simulated.at(now)
        if latest is None or not -SET_BACK < now - latest < SET_FORWARD:
            latest = now
        elif now > latest:
            elapsed, latest = elapsed + (now - latest), now
        yield topic, elapsed, now, data, logged


def pose_handlers(bag: Bag, sources: Sources) -> dict[str, Handler]:
    """What feeds `sources`, for each of its topics that the bag holds."""
    transforms, poses = topics_of(bag, TF_TYPES), topics_of(bag, tuple(POSE_TYPES.values()))

    def held(kind: str) -> list[str]:
        if kind == TF_TYPE:
            return transforms
        return poses if kind in POSE_TYPES.values() else bag.named_pose_topics

    def receive(topic: str, data: bytes, now: float) -> None:
        sources.receive(topic, bag.decode(topic, data), now)

    return {
        topic: partial(receive, topic)
        for topic, kind, *_ in sources.subscriptions
        if topic in held(kind)
    }


class _SimulatedTime:
    """Carries `/clock` on between its messages, which may be a tenth of a second apart."""

    def __init__(self) -> None:
        self._logged, self._clock, self._period, self._pace = 0.0, 0.0, 0.0, 0.0

    def set(self, logged: float, clock: float) -> None:
        if self._logged and logged > self._logged:
            self._period = logged - self._logged
            self._pace = max(clock - self._clock, 0.0) / self._period
        self._logged, self._clock = logged, clock

    def at(self, logged: float) -> float:
        return self._clock + self._pace * min(logged - self._logged, self._period)
