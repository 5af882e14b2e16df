"""What the node tells programs. Each record travels as JSON, with these field names."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypeVar

import numpy as np

from ppd_ros.supervisor.state import RUNNING, Word

Record = TypeVar("Record")
Pose = list[float]  # x [m], y [m] and yaw [rad] in the scene's frame


@dataclass(frozen=True)
class EmptyPlace:
    type: str
    place: Pose
    object: str  # that was to take it
    cause: str


@dataclass(frozen=True)
class Status:
    """The node at present. From `run` on, the fields are those of the run under way or the last."""

    state: Word
    reason: str
    troubles: dict[str, str] = field(default_factory=dict)  # by object
    run: str = ""
    request: dict[str, Any] = field(default_factory=dict)
    label: str = ""  # of the layout that was chosen
    held: bool = False  # paused until it is resumed
    placed: int = 0
    total: int = 0  # objects to place: those that are neither absent nor pinned
    progress: float = 0.0  # from 0 to 1, and never backward
    seconds: float = 0.0  # since the start, without pauses
    seconds_left: float = 0.0
    empty: list[EmptyPlace] = field(default_factory=list)  # in a run, only those that are held up

    @property
    def running(self) -> bool:
        return self.state in RUNNING

    @property
    def tidy(self) -> bool:
        return self.state == "tidy"


@dataclass(frozen=True)
class Preview:
    """What a request would do if it were started now."""

    label: str
    places: list[Pose | None]  # for each object; None for one that stays out of it
    seconds: float
    crowded: bool  # objects will have to wait for each other, which `seconds` does not count
    obstruction: str  # why it would end as blocked, if that is plain already
    empty: list[EmptyPlace]  # the places that it would then leave empty


def to_json(record: Any) -> str:
    return json.dumps(asdict(record))


def from_json(kind: type[Record], text: str) -> Record:
    """Fields that a later version adds are passed over."""
    given = json.loads(text)
    values = {each.name: given[each.name] for each in fields(kind)}  # type: ignore[arg-type]
    if "empty" in values:
        values["empty"] = [from_json(EmptyPlace, json.dumps(each)) for each in values["empty"]]
    return kind(**values)


def listed_poses(poses: np.ndarray) -> list[Pose | None]:
    """For JSON, which has no NaN."""
    known = np.isfinite(poses).all(axis=1).tolist()
    rows = poses.astype(float).round(4).tolist()
    return [row if there else None for row, there in zip(rows, known, strict=True)]
