"""Tells whether a file's tensors are still those that were saved."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

CHECKSUM = "sha256"  # its key in the description
SECTOR = 128  # values of four bytes: the least that a disk loses
LARGEST = 1e9  # beyond any weight or coordinate, and below a third of all random bytes


def checksum(description: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> str:
    rest = {key: value for key, value in description.items() if key != CHECKSUM}
    digest = hashlib.sha256(json.dumps(rest, sort_keys=True).encode())
    for name, values in sorted(tensors.items()):
        digest.update(f"{name} {values.dtype} {values.shape}".encode() + values.tobytes())
    return digest.hexdigest()


def find_damage(description: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> str:
    """What is wrong, or "". With no checksum, only what training never gives can be told."""
    if not all(np.isfinite(values).all() for values in tensors.values()):
        return "it holds a value that is not a number"
    if CHECKSUM in description:
        sound = description[CHECKSUM] == checksum(description, tensors)
        return "" if sound else "its checksum does not match"
    for name, values in tensors.items():
        if values.dtype.kind == "f" and values.size:
            if np.abs(values).max() > LARGEST:
                return f"{name} holds {np.abs(values).max():.2g}"
            if (count := _longest_hole(np.atleast_1d(values))) >= SECTOR:
                return f"{name} holds {count:,} zeros in a row"
            # Two objects never share the origin, and a principal component moves something.
            poses = name.endswith(".ways") or (name.endswith(".mean") and len(values) > 1)
            if poses and not values.any(axis=(-2, -1)).all():
                return f"{name} holds only zeros"
    return ""


def _longest_hole(values: np.ndarray) -> int:
    """Zeros that fill a column are no hole: an untrained layer, or an object that is fixed."""
    zero = values == 0
    edges = np.diff((zero & ~zero.all(axis=0)).ravel(), prepend=False, append=False)
    return int(np.diff(np.flatnonzero(edges))[::2].max(initial=0))
