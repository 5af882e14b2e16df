"""The frame tree, for live TF and for bags.

It keeps each link's newest transform and never interpolates. A pose is therefore taken when the
link nearest the object arrives, through the newest of the others. That is what a localiser means
by stamping `map` to `odom` ahead of time, and it leaves nothing to go wrong when time jumps back.
It does assume that the other links change slowly: a camera that watches tags must stand still.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ppd_ros.errors import PpdError
from ppd_ros.sensing.messages import StampedPose
from ppd_ros.sensing.rigid import Rigid


class FrameError(PpdError):
    """Two frames are not joined by sound transforms."""


class Link(NamedTuple):
    transform: StampedPose
    heard: float  # s; infinite for a static link, which never grows old


class FrameTree:
    def __init__(self) -> None:
        self._links: dict[str, Link] = {}  # by child, since a frame has one parent

    def add(self, transform: StampedPose, now: float = 0.0, *, static: bool = False) -> None:
        self._links[transform.child] = Link(transform, math.inf if static else now)

    def frames(self) -> list[str]:
        return sorted({*self._links, *(link.transform.frame for link in self._links.values())})

    def lookup(self, parent: str, child: str, heard_since: float = -math.inf) -> Rigid:
        """The pose of `child` in `parent`, through links no older than `heard_since`."""
        pose = Rigid()
        for (transform, heard), upward in self._path(parent, child):
            flaw = transform.pose.flaw() or ("has stopped" if heard < heard_since else "")
            if flaw:
                raise FrameError(
                    f"the transform from '{transform.frame}' to '{transform.child}' {flaw}"
                )
            pose = (transform.pose if upward else transform.pose.inverse()).compose(pose)
        return pose

    def moving_link(self, parent: str, child: str) -> StampedPose | None:
        """The link nearest `child` that is not static: each new one is a new pose of `child`."""
        path = self._path(parent, child)
        return next((link.transform for link, _ in path if link.heard < math.inf), None)

    def _path(self, parent: str, child: str) -> list[tuple[Link, bool]]:
        """The links from `child` to `parent`, each with whether it leads toward the root."""
        up, down = self._ancestry(child), self._ancestry(parent)
        common = next((frame for frame in up if frame in down), None)
        if common is None:
            raise FrameError(f"no transform joins frame '{child}' to frame '{parent}'")
        rising = [(self._links[frame], True) for frame in up[: up.index(common)]]
        falling = [(self._links[frame], False) for frame in down[: down.index(common)]]
        return rising + falling[::-1]

    def _ancestry(self, frame: str) -> list[str]:
        line = [frame]
        while link := self._links.get(line[-1]):
            if link.transform.frame in line:
                raise FrameError(f"the transforms above frame '{frame}' form a loop")
            line.append(link.transform.frame)
        return line
