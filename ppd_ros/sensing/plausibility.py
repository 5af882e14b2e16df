"""Poses that no real room can have, and that therefore show a wrong frame, name or marker."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ppd_ros.scene.footprint import Footprint, Part
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.scene import Scene

CORE = 0.6  # of each part's size; objects that only touch may be sensed to overlap a little


def impossible(scene: Scene, poses: np.ndarray) -> str:
    """A sentence on what lies deep inside something else, or "". NaN poses are left out."""
    cores = {
        kind: replace(kind, footprint=Footprint(tuple(map(_core, kind.footprint.parts))))
        for kind in scene.groups
    }
    overlap = find_overlap(replace(scene, types=tuple(cores[kind] for kind in scene.types)), poses)
    return f"the poses cannot be right: {overlap}" if overlap else ""


def _core(part: Part) -> Part:
    middle = part.vertices.mean(axis=0)
    return Part(middle + CORE * (part.vertices - middle), CORE * part.radius, part.heights)
