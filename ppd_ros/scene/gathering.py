"""Gathering a table's rows, one for each object, into checked arrangements of the whole room."""

from __future__ import annotations

import math

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.scene.columns import Table
from ppd_ros.scene.overlap import first_overlap
from ppd_ros.scene.poses import wrap
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.text import alternatives, listed, plainly_degrees, quoted

MAX_POSES = 50_000_000  # in one file, the missing ones included: 1.2 GB as an array
MISTAKEN_SCALES = {"millimetres": 1000.0, "centimetres": 100.0}


def checked_poses(
    table: Table, key: str, scene: Scene, absent: np.ndarray | bool = False, whole: bool = True
) -> np.ndarray:
    """The poses (arrangements, objects, 3) for each value of the column `key`, checked.

    Objects marked in `absent` need no rows, and come back as NaN. So does any object
    without a row, unless the arrangements must be `whole`.
    """
    names, groups = table.words[key].values, table.words[key].codes
    if "" in names:
        raise table.error(
            np.argmax(groups == names.index("")), f"{key} is empty; name or number it"
        )
    needed = ~np.broadcast_to(absent, len(scene.names))
    poses = gather(table, groups, scene)
    poses[:, ~needed] = np.nan
    missing = np.isnan(poses[..., 0]) & needed
    if whole and missing.any():
        group = int(np.argmax(missing.any(axis=1)))
        lacking = listed([scene.names[index] for index in np.flatnonzero(missing[group])])
        raise table.error(
            np.argmax(groups == group),
            f"{key} {quoted(names[group])} has no pose for {lacking}; each object needs a row",
        )
    _check_units(table, scene)
    if overlap := first_overlap(scene, poses):
        group, sentence = overlap
        raise table.error(
            np.argmax(groups == group),
            f"in {key} {quoted(names[group])}, which starts here, {sentence}; "
            "every object must stand free on the floor",
        )
    poses[..., 2] = np.where(np.abs(poses[..., 2]) > math.pi, wrap(poses[..., 2]), poses[..., 2])
    return poses


def gather(table: Table, groups: np.ndarray, scene: Scene) -> np.ndarray:
    """The poses (groups, objects, 3), given each row's group. NaN where there is no row."""
    count = int(groups.max(initial=-1)) + 1
    if count * len(scene.names) > MAX_POSES:
        raise PpdError(
            f"{table.path}: holds {count:,} arrangements of {len(scene.names):,} objects; "
            f"the limit is {MAX_POSES:,} poses"
        )
    objects = _object_indices(table, scene)
    slots = groups.astype(np.int64) * len(scene.names) + objects
    if len(repeated := np.flatnonzero(np.bincount(slots)[slots] > 1)):
        first, second = np.flatnonzero(slots == slots[repeated[0]])[:2]
        raise table.error(
            second,
            f"{scene.names[objects[second]]} already has a pose on line {table.lines[first]}; "
            "each layout, start or sample has one row for each object",
        )
    poses = np.full((count, len(scene.names), 3), np.nan)
    for axis, column in enumerate(("x", "y", "yaw")):
        poses[groups, objects, axis] = table.numbers[column]
    return poses


def _object_indices(table: Table, scene: Scene) -> np.ndarray:
    known = {name.casefold(): index for index, name in enumerate(scene.names)}
    column = table.words["object"]
    for code, name in enumerate(column.values):
        if name.casefold() not in known:
            raise table.error(
                np.argmax(column.codes == code),
                f"the scene has no object {quoted(name)}; {alternatives(name, scene.names)}",
            )
    return np.array([known[name.casefold()] for name in column.values], int)[column.codes]


def _check_units(table: Table, scene: Scene) -> None:
    points = np.column_stack([table.numbers["x"], table.numbers["y"]])
    low, high = scene.bounds

    def inside(points: np.ndarray) -> np.ndarray:
        return ((points >= low) & (points <= high)).all(axis=1)

    if inside(points).mean() < 0.5:
        fitting = [unit for unit, scale in MISTAKEN_SCALES.items() if inside(points / scale).all()]
        if fitting and np.abs(points).max() > 10 * np.abs([low, high]).max():
            row = np.argmin(inside(points))
            raise table.error(
                row,
                f"the position ({points[row, 0]:g}, {points[row, 1]:g}) looks like "
                f"{' or '.join(fitting)}; convert x and y to metres",
            )
    yaws = table.numbers["yaw"]
    for row in np.flatnonzero(np.abs(yaws) > 2 * math.pi):
        if plainly_degrees(yaws[row]):
            raise table.error(
                row,
                f"yaw {yaws[row]:g} looks like degrees; convert the column to radians, "
                f"in which it is {math.radians(yaws[row]):.4f}",
            )
