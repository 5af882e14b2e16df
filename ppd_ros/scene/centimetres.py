"""Values that could be true in metres, but are far likelier to have been given in centimetres."""

from __future__ import annotations

import math

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.scene.document import Entry
from ppd_ros.scene.scene import ObjectType, Scene

LEAST_TABLE_TOP = 40.0  # cm; the smallest floor that robots are driven on
LOOSEST = 0.5  # m of tolerance or clearance; twice what Nav2 allows at a goal
LOOSEST_IN_REACHES = 10.0  # the same for small robots
FASTEST = 4.0  # m/s; three times a walk


def refuse_centimetres(scene: Scene, fields: dict[str, Entry]) -> None:
    """`fields` are the top of the scene's file."""
    if "room" in fields and _fits_a_hundredth(scene):
        raise _doubt(fields["room"], f"{np.ptp(scene.bounds, axis=0).max():g} m across")
    if "clearance" in fields and scene.clearance > _loosest(scene.reach.max()):
        raise _doubt(fields["clearance"], f"{scene.clearance:g} m")
    entries = fields["types"].named()
    for kind in scene.groups:
        if kind.position_tolerance > _loosest(kind.footprint.reach):
            raise _doubt(entries[kind.name], f"a tolerance of {kind.position_tolerance:g} m")
        if kind.max_speed > FASTEST:
            raise _doubt(entries[kind.name], f"a max_speed of {kind.max_speed:g} m/s")


def _fits_a_hundredth(scene: Scene) -> bool:
    """Whether the room, read as centimetres, would still hold the objects and let them pass."""
    across = np.ptp(scene.bounds, axis=0).max()
    return bool(
        across >= LEAST_TABLE_TOP
        and across / 100 >= 4 * scene.reach.max()
        and scene.floor.area / 100**2 >= math.pi * np.square(scene.reach).sum() / 2
    )


def _loosest(reach: float) -> float:
    return float(np.clip(LOOSEST_IN_REACHES * reach, ObjectType.position_tolerance, LOOSEST))


def _doubt(entry: Entry, value: str) -> PpdError:
    return entry.error(
        f"{value} looks like centimetres; give metres, or add the line `units: SI` if it is true"
    )
