"""CSV files as people and spreadsheets save them, read into columns."""

from __future__ import annotations

import csv
import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.scene.text import open_text, quoted, to_number, to_word

DELIMITERS = (",", ";", "\t", "|")
HEADER_SEARCH = 50  # lines of titles and notes that may stand above the header
CHUNK = 500  # rows converted at once; with more alive, the garbage collector takes over
HUGE = 1e12  # beyond any coordinate or Unix time: a stand-in for infinity
HEADING = re.compile(r"#?\s*(.*?)\s*(?:[(\[](.*)[)\]]|_(m|mm|cm|rad|deg|s|ms))?", re.DOTALL)
NO_DATA = re.compile(r"[\s-]*|```\w*")  # also a rule, or the fence of a block copied from a page
WHOLE = re.compile(r"\d+[.,]0")  # how pandas writes a column of whole numbers with a gap in it
METRES = ("m", "meters", "metres")
UNITS = {"x": METRES, "y": METRES, "yaw": ("rad", "radians"), "time": ("s", "sec", "seconds")}
MISTAKEN_UNITS = {"mm": "millimetres", "cm": "centimetres", "deg": "degrees", "°": "degrees"}
UNIT_WORDS = {*chain(*UNITS.values(), *MISTAKEN_UNITS.items())}


@dataclass(frozen=True)
class Header:
    """How a file is laid out."""

    delimiter: str
    names: tuple[str, ...]  # in lower case and without units
    line: int


@dataclass(frozen=True)
class Words:
    """A column of text, as its different values in order of appearance and an index a row."""

    values: list[str]
    codes: np.ndarray


@dataclass(frozen=True)
class Table:
    """The rows of a file. Columns named in `UNITS` hold finite numbers, and the others words."""

    path: str | Path
    header: Header
    lines: np.ndarray  # each row's line in the file
    numbers: dict[str, np.ndarray]
    words: dict[str, Words]

    def error(self, row: int | np.integer, problem: str) -> PpdError:
        return PpdError(f"{self.path}, line {self.lines[row]}: {problem}")


def read_header(path: str | Path, required: Sequence[str], max_bytes: int) -> Header:
    with open_text(path, max_bytes) as file:
        return _find_header(path, list(islice(file, HEADER_SEARCH)), required, ())


def read_table(
    path: str | Path,
    required: Sequence[str],
    optional: Sequence[str],
    max_bytes: int,
    typed: bool = True,
) -> Table:
    """The named columns, in whatever order, case and dialect. Other columns are passed over.

    In a table that people have `typed`, a # comments a row out. In one that a program wrote, a row
    with a pose is data whatever it begins with.
    """
    with open_text(path, max_bytes) as file:
        top = list(islice(file, HEADER_SEARCH))
        header = _find_header(path, top, required, optional)
        wanted = [name for name in (*required, *optional) if name in header.names]
        seen: dict[str, _Codes] = {name: _Codes() for name in wanted if name not in UNITS}
        chunks: dict[str, list[np.ndarray]] = {
            name: [np.empty(0, np.int32 if name in seen else float)] for name in wanted
        }
        all_lines = [np.empty(0, np.int32)]
        rows = _rows(path, header, chain(top[header.line :], file), typed)
        while chunk := list(islice(rows, CHUNK)):
            lines, cells = zip(*chunk, strict=True)
            columns = dict(zip(header.names, zip(*cells, strict=False), strict=False))
            all_lines.append(np.array(lines, np.int32))
            for name in wanted:
                chunks[name].append(
                    np.fromiter(map(seen[name].__getitem__, columns[name]), np.int32)
                    if name in seen
                    else _numbers(path, name, columns[name], lines)
                )
    return Table(
        path,
        header,
        np.concatenate(all_lines),
        {name: np.concatenate(chunks[name]) for name in wanted if name not in seen},
        {
            name: Words(_plain(name, seen[name].words), np.concatenate(chunks[name]))
            for name in seen
        },
    )


class _Codes(dict[str, int]):
    """Numbers cells as they appear. Those that differ only in case or spacing are the same."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._folded: dict[str, int] = {}

    def __missing__(self, cell: str) -> int:
        word = to_word(cell)
        code = self[cell] = self._folded.setdefault(word.casefold(), len(self.words))
        if code == len(self.words):
            self.words.append(word)
        return code


def _plain(column: str, words: list[str]) -> list[str]:
    numbered = column in ("layout", "run") and all(map(WHOLE.fullmatch, words))
    return [word[:-2] for word in words] if numbered else words


def _heading(cell: str) -> tuple[str, str]:
    """The name and the unit in a heading such as "X (m)"."""
    match = HEADING.fullmatch(cell.strip().casefold())
    return (match[1], (match[2] or match[3] or "").strip()) if match else ("", "")


def _find_header(
    path: str | Path, top: list[str], required: Sequence[str], optional: Sequence[str]
) -> Header:
    expected = f"expected a header with the columns {','.join(required)}"
    if not "".join(top).strip():
        raise PpdError(f"{path}: is empty; {expected}")
    candidates = [
        (line, delimiter, [_heading(cell) for cell in cells])
        for line, text in enumerate(top, start=1)
        for delimiter in DELIMITERS
        for cells in csv.reader([text[:10_000]], delimiter=delimiter, skipinitialspace=True)
        if text.strip()
    ]
    line, delimiter, headings = max(candidates, key=lambda c: len(dict(c[2]).keys() & required))
    names = tuple(name for name, _ in headings)
    place = f"{path}, line {line}"
    if missing := [name for name in required if name not in names]:
        raise PpdError(
            f"{place}: {quoted(top[line - 1].strip())} lacks {', '.join(missing)}; {expected}"
        )
    for name in names:
        if name in (*required, *optional) and names.count(name) > 1:
            raise PpdError(f"{place}: the column {name} is given twice; keep one")
    _check_units(place, [(name, unit) for name, unit in headings if name in required])
    for name in optional:
        if name not in names and (close := difflib.get_close_matches(name, names, 1, 0.75)):
            raise PpdError(f"{place}: unknown column {quoted(close[0])}; did you mean {name}?")
    return Header(delimiter, names, line)


def _check_units(place: str, headings: Iterable[tuple[str, str]]) -> None:
    for name, unit in headings:
        if unit and unit not in UNITS.get(name, (unit,)):
            unit = MISTAKEN_UNITS.get(unit, unit)
            raise PpdError(f"{place}: {name} is in {unit}; convert it to {UNITS[name][-1]}")


def _rows(
    path: str | Path, header: Header, text: Iterator[str], typed: bool
) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds data, with its line. It has a cell under every heading."""
    reader = csv.reader(text, delimiter=header.delimiter, skipinitialspace=True)
    width, x, end = len(header.names), header.names.index("x"), header.line
    try:
        for cells in reader:
            line, end = end + 1, header.line + reader.line_num
            if end > line and _swallows_a_row(cells, header):
                raise _open_quote(path, line)
            comment = bool(cells) and cells[0][:1] == "#"
            if comment or len(cells) != width or not cells[x][-1:].isdigit():
                blank = NO_DATA.fullmatch("".join(cells))
                if blank or _is_heading(f"{path}, line {line}", cells, header):
                    continue
                if comment and (typed or not _has_pose(cells, header)):
                    continue
                if "".join(cells[width:]).strip():
                    raise PpdError(
                        f"{path}, line {line}: has {len(cells)} cells under {width} headings; "
                        "with decimal commas, separate the cells by semicolons"
                    )
                cells = (cells + [""] * width)[:width]
            yield line, cells
    except csv.Error as error:  # the only one in this dialect: a cell has grown beyond all reason
        raise _open_quote(path, end + 1) from error


def _is_heading(place: str, cells: list[str], header: Header) -> bool:
    """Whether a row is one of units, or the header again where two files were joined."""
    headings = [_heading(cell.lstrip("\ufeff")) for cell in cells]
    if tuple(name for name, _ in headings[: len(header.names)]) == header.names:
        units = [unit for _, unit in headings]
    else:
        units = [cell.strip(" ()[]#").casefold() for cell in cells]
        of_pose = {u for n, u in zip(header.names, units, strict=False) if n in ("x", "y", "yaw")}
        if not of_pose & UNIT_WORDS or _has_pose(cells, header):
            return False
    _check_units(place, zip(header.names, units, strict=False))
    return True


def _has_pose(cells: list[str], header: Header) -> bool:
    x = header.names.index("x")
    return len(cells) > x and bool(np.isfinite(to_number(cells[x])))


def _swallows_a_row(cells: list[str], header: Header) -> bool:
    """A note may run over several lines, but one that holds a row was never closed."""
    later = (line for cell in cells for line in cell.splitlines()[1:])
    return any(_has_pose(line.split(header.delimiter), header) for line in later)


def _open_quote(path: str | Path, line: int) -> PpdError:
    return PpdError(
        f"{path}, line {line}: a quotation mark is left open, so the rows after it would be lost; "
        "close it, or remove it"
    )


def _numbers(path: str | Path, name: str, cells: Sequence[str], lines: Sequence[int]) -> np.ndarray:
    try:
        values = np.fromiter(map(float, cells), float)
    except ValueError:
        values = np.fromiter(map(to_number, cells), float)
    if not (sound := np.abs(values) < HUGE).all():
        row = int(np.argmin(sound))
        found = quoted(cells[row]) if cells[row].strip() else "empty"
        raise PpdError(
            f"{path}, line {lines[row]}: {name} is {found}; "
            f"expected a finite number of {UNITS[name][-1]}"
        )
    return values
