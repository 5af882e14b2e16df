"""A scene as `web/plan.js` draws it, in the console and in reports."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ppd_ros.evaluation.drawing import COLORS, heading_arrow, levels_of, room_view
from ppd_ros.scene.scene import ObjectType, Scene

WEB = Path(__file__).with_name("web")


def plan_of(scene: Scene) -> dict[str, Any]:
    """The floor is drawn from `origin`, since browsers draw in single precision."""
    origin, far = room_view(scene)
    kinds = list(scene.groups)
    return {
        "origin": origin.tolist(),
        "size": (far - origin).tolist(),
        "floor": _outline(shapely.transform(scene.floor, lambda points: points - origin)),
        "types": [_type(kind, COLORS[k % len(COLORS)]) for k, kind in enumerate(kinds)],
        "objects": [
            {"name": name, "type": kinds.index(kind)}
            for name, kind in zip(scene.names, scene.types, strict=True)
        ],
    }


def _type(kind: ObjectType, color: str) -> dict[str, Any]:
    levels = levels_of(kind.footprint)
    faces = kind.symmetry or kind.drive != "omni"
    return {
        "name": kind.name,
        "color": color,
        "reach": kind.footprint.reach,
        "bounds": kind.footprint.outline(np.zeros(3)).bounds,
        "top": max(high for _, high in levels),
        "levels": [
            {"path": _outline(levels[each]), "raised": each[0] > 0} for each in sorted(levels)
        ],
        "arrow": _line(heading_arrow(levels)[1]) if faces else "",
    }


def _outline(shape: shapely.Geometry) -> str:
    rings = shapely.get_rings(shapely.get_parts(shape))
    return "".join(f"{_line(shapely.get_coordinates(ring))}Z" for ring in rings)


def _line(points: np.ndarray) -> str:
    return "M" + " ".join(f"{x:.3f},{y:.3f}" for x, y in points.tolist())
