"""The tables of poses: layouts, starts and paths."""

from __future__ import annotations

import csv
import fcntl
import io
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.scene.columns import Header, Table, read_header, read_table
from ppd_ros.scene.gathering import checked_poses, gather
from ppd_ros.scene.output import new_file
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.poses import wrap
from ppd_ros.scene.scene import Layouts, Scene
from ppd_ros.scene.text import MEGABYTE, listed, quoted, to_word

POSE = ("object", "x", "y", "yaw")
MAX_BYTES = 200 * MEGABYTE  # of layouts or starts: 5,000 examples of 1,000 objects
MAX_PATHS_BYTES = 1000 * MEGABYTE  # 25 million rows
FORMULA = re.compile(r"[=@]|[+-](?![\d.]*$)")  # how text begins that a spreadsheet would run


@dataclass(frozen=True, eq=False)
class Run:
    """Where everything was, over time. NaN stands for an object that is absent."""

    times: np.ndarray  # (samples,) [s]
    poses: np.ndarray  # (samples, objects, 3)


def kind_of_table(path: str | Path) -> str:
    """Whether a file holds "layouts", "starts" or "paths", by its header."""
    names = read_header(path, POSE, MAX_PATHS_BYTES).names
    return "layouts" if "run" not in names else "paths" if "time" in names else "starts"


def read_layouts(path: str | Path, scene: Scene) -> Layouts:
    """Tidy examples, on the floor and free of overlap. An object that is left out is NaN."""
    table = read_table(path, ("layout", *POSE), ("label",), MAX_BYTES)
    return _layouts(_filled(table), scene)


def read_starts(
    path: str | Path, scene: Scene, absent: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """Each run's poses (objects, 3). Objects that are `absent` need no rows, and are NaN."""
    table = _filled(read_table(path, ("run", *POSE), (), MAX_BYTES))
    runs = table.words["run"]
    for code, run in enumerate(runs.values):
        if FORMULA.match(run):  # it would be copied into the paths file
            raise table.error(np.argmax(runs.codes == code), _formula("run", run))
    return dict(
        zip(runs.values, checked_poses(table, "run", scene, scene.mask(absent)), strict=True)
    )


def read_paths(path: str | Path, scene: Scene) -> dict[str, Run]:
    """Each run's samples, in order of time. Contact is no error here: failed runs are kept too."""
    table = _filled(read_table(path, ("run", "time", *POSE), (), MAX_PATHS_BYTES, typed=False))
    runs = table.words["run"]
    times, time_codes = np.unique(table.numbers["time"], return_inverse=True)
    samples, groups = np.unique(
        runs.codes.astype(np.int64) * len(times) + time_codes, return_inverse=True
    )
    poses = gather(table, groups, scene)
    ends = np.searchsorted(samples // len(times), np.arange(len(runs.values) + 1))
    return {
        run: Run(times[samples[start:end] % len(times)], poses[start:end])
        for run, start, end in zip(runs.values, ends[:-1], ends[1:], strict=True)
    }


def write_layouts(path: str | Path, scene: Scene, layouts: Layouts) -> None:
    """Write a new layouts file. An existing one is never replaced."""
    for label in filter(FORMULA.match, layouts.labels):
        raise PpdError(f"{path}: {_formula('label', label)}")
    templates = _templates(scene)
    with new_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.write("layout,label,object,x,y,yaw\n")
        for layout, label, poses in zip(layouts.ids, layouts.labels, layouts.poses, strict=True):
            file.write(_rows(_cells(layout, label), templates, poses))


def write_paths(path: str | Path, scene: Scene, runs: Mapping[str, Run]) -> None:
    """Write every sample of every run. An object that is NaN gets no row."""
    templates = _templates(scene)
    with new_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.write("run,time,object,x,y,yaw\n")
        for name, run in runs.items():
            cell = _cells(name)
            for time, poses in zip(run.times, run.poses, strict=True):
                file.write(_rows(f"{cell},{time:.5f}", templates, poses))


def append_layout(
    path: str | Path, scene: Scene, label: str, poses: np.ndarray, absent: Collection[str] = ()
) -> str:
    """Add `poses` (objects, 3) to a layouts file, which need not exist, and return their id.

    What the file holds stays byte for byte, and the new rows follow its dialect. Objects that
    are `absent` get no rows.
    """
    label = to_word(label)
    if FORMULA.match(label):
        raise PpdError(f"{path}: {_formula('label', label)}")
    away = scene.mask(absent)
    poses = np.where(away[:, None], np.nan, poses)
    if unseen := [scene.names[i] for i in np.flatnonzero(~np.isfinite(poses).all(axis=1) & ~away)]:
        raise PpdError(f"{path}: nothing added, as there is no pose for {listed(unseen)}")
    poses = np.column_stack([poses[:, :2], wrap(poses[:, 2])]).round(5)
    if overlap := find_overlap(scene, poses):
        raise PpdError(f"{path}: nothing added, as {overlap}")
    with _turn_to_edit(path), new_file(path, edit=True) as draft:
        old = Path(path).read_bytes() if os.path.exists(path) else b""
        if old.decode("utf-8-sig", "replace").strip():
            table = read_table(path, ("layout", *POSE), ("label",), MAX_BYTES)
            header, ids = table.header, _layouts(table, scene).ids if len(table.lines) else ()
        else:
            header, ids = Header(",", ("layout", "label", *POSE), 1), ()
            old = b"layout,label,object,x,y,yaw\n"
        if label and "label" not in header.names:
            raise PpdError(f"{path}: has no column for the label {quoted(label)}; add `label`")
        if label.startswith("#") and header.names[0] == "label":
            raise PpdError(f"{path}: the label {quoted(label)} would make its rows comments")
        layout = str(max((int(each) for each in ids if each.isdecimal()), default=-1) + 1)
        draft.write_bytes(old + _continuation(old, header, scene, layout, label, poses))
    return layout


def _filled(table: Table) -> Table:
    if not len(table.lines):
        raise PpdError(
            f"{table.path}: has a header but no rows; it needs a row for each object, "
            "and one that begins with # is a comment"
        )
    return table


def _layouts(table: Table, scene: Scene) -> Layouts:
    poses = checked_poses(table, "layout", scene, whole=False)
    ids = table.words["layout"]
    labels = [""] * len(ids.values)
    if column := table.words.get("label"):
        # A label may stand on one of its layout's rows only, as it does in a merged cell.
        pairs = ids.codes.astype(np.int64) * len(column.values) + column.codes
        for row in np.sort(np.unique(pairs, return_index=True)[1]):
            layout, label = ids.codes[row], column.values[column.codes[row]]
            if label and labels[layout]:
                raise table.error(
                    row,
                    f"layout {quoted(ids.values[layout])} is labelled both "
                    f"{quoted(labels[layout])} and {quoted(label)}; a layout has one label",
                )
            labels[layout] = labels[layout] or label
    return Layouts(tuple(ids.values), tuple(labels), poses)


def _formula(column: str, text: str) -> str:
    return f"a spreadsheet would run the {column} {quoted(text)}; start it with a letter or digit"


def _cells(*texts: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(texts)
    return line.getvalue().removesuffix("\r\n")


def _templates(scene: Scene) -> np.ndarray:
    return np.array([f",{name},%.5f,%.5f,%.5f\n" for name in scene.names], object)


def _rows(keys: str, templates: np.ndarray, poses: np.ndarray) -> str:
    """A row for each object that is present, formatted in one call: paths run to millions."""
    present = ~np.isnan(poses[:, 0])
    template = keys.replace("%", "%%").join(["", *templates[present]])
    return template % tuple(poses[present].ravel().tolist())


def _continuation(
    old: bytes, header: Header, scene: Scene, layout: str, label: str, poses: np.ndarray
) -> bytes:
    """The rows of a layout, with the line ends, separators and decimal mark of the file `old`."""
    ending = next((end for end in ("\r\n", "\r") if end.encode() in old), "\n")
    commas = header.delimiter != "," and len(re.findall(rb"\d,\d", old)) > old.count(b".")
    text = io.StringIO()
    text.write("" if old.endswith((b"\n", b"\r")) else ending)
    writer = csv.writer(text, delimiter=header.delimiter, lineterminator=ending)
    for name, pose in zip(scene.names, poses, strict=True):
        numbers = [f"{value:.5f}".replace(".", "," if commas else ".") for value in pose]
        cells = dict(zip(("layout", "label", *POSE), (layout, label, name, *numbers), strict=True))
        if np.isfinite(pose[0]):
            writer.writerow([cells.get(column, "") for column in header.names])
    return text.getvalue().encode()


@contextmanager
def _turn_to_edit(path: str | Path) -> Iterator[None]:
    """Keeps two writers from losing a layout. The lock is on the folder: the file is replaced."""
    try:
        folder = os.open(os.path.dirname(os.path.realpath(path)), os.O_RDONLY)
    except OSError as error:
        raise PpdError(f"{path}: its folder cannot be opened: {error.strerror}") from error
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)
