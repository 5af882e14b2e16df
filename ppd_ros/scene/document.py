"""YAML read as entries that know their place in the file, so that every complaint can name it.

Scalars stay text until the reader asks for a number. So `no` can be a name, and `1e-3` and `0,5`
are numbers, none of which holds for YAML's own typing.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from ppd_ros.errors import PpdError
from ppd_ros.scene.text import MEGABYTE, alternatives, listed, open_text, quoted, to_number

MAX_BYTES = 4 * MEGABYTE  # 10,000 objects take a fifth of one
MAX_DEPTH = 20  # a scene nests 8 deep, and the parser recurses
MAX_REPEATED = 250_000  # values that aliases stand for; 10,000 objects' bases take 100,000
MAX_COORDINATE = 2e7  # m; beyond any UTM coordinate
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?")
TITLE = re.compile(r"\A[ \t]*\w[^:\n]*$|^```\w*\r?$", re.MULTILINE)  # or a copied block's fence


@dataclass(frozen=True)
class Quantity:
    """The values that a number may take."""

    unit: str
    low: float
    high: float
    mistaken_unit: str = ""  # what a value above `high` is likely to be in


COORDINATE = Quantity("m", -MAX_COORDINATE, MAX_COORDINATE)


def read_document(path: str | Path) -> Entry:
    """The top of a YAML file. A title on its first line is passed over."""
    with open_text(path, MAX_BYTES) as file:
        text = TITLE.sub("", file.read().replace("\N{NO-BREAK SPACE}", " "))
    try:
        _check_size(path, text)
        node = yaml.compose(text, LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        content = "".join(text.splitlines()[line : line + 1])
        advice = "; indent with spaces, not tabs" if "\t" in content else ""
        raise PpdError(
            f"{path}, line {line + 1}: {quoted(content)} is not YAML: {error.problem}{advice}"
        ) from error
    except yaml.YAMLError as error:
        raise PpdError(f"{path}: holds control characters; save it as UTF-8 text") from error
    if node is None:
        raise PpdError(f"{path}: is empty; expected lines of `key: value`")
    return Entry(node, str(path), "")


def _check_size(path: str | Path, text: str) -> None:
    """Aliases of aliases multiply, so that a few lines could take for ever to read."""
    opened: list[tuple[str | None, float]] = []  # each open list or mapping's anchor and start
    sizes: dict[str | None, float] = {}
    repeated = 0.0
    for written, event in enumerate(yaml.parse(text, LOADER)):
        if isinstance(event, yaml.AliasEvent):
            repeated += sizes.get(event.anchor, 0)
            if repeated > MAX_REPEATED:
                line = event.start_mark.line if event.start_mark else 0
                raise PpdError(
                    f"{path}, line {line + 1}: with *{event.anchor}, aliases "
                    f"repeat more than the limit of {MAX_REPEATED:,} values; nest them less"
                )
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, written + repeated))
            sizes[event.anchor] = math.inf  # if it is used within itself
            if len(opened) > MAX_DEPTH:
                raise PpdError(f"{path}: lists are nested more than {MAX_DEPTH} deep")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = written + repeated - start


@dataclass(frozen=True)
class Entry:
    """One value in a YAML file."""

    node: yaml.Node
    file: str
    place: str  # the keys that lead to it, as in types.chair.drive

    def error(self, problem: str) -> PpdError:
        place = f", {self.place}" if self.place else ""
        return PpdError(f"{self.file}, line {self.node.start_mark.line + 1}{place}: {problem}")

    @property
    def blank(self) -> bool:
        """Whether nothing follows its key."""
        return self.node.tag == "tag:yaml.org,2002:null"

    @property
    def scalar(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode)

    def text(self) -> str:
        if not self.scalar or self.blank or not self.node.value.strip():
            raise self._expected("a single value")
        return self.node.value.strip()

    def choice(self, valid: Collection[str]) -> str:
        """One of `valid`, however it is capitalised in the file."""
        text = self.text()
        for option in valid:
            if option.casefold() == text.casefold():
                return option
        raise self.error(f"{quoted(text)} is unknown; {alternatives(text, valid)}")

    def number(self, quantity: Quantity) -> float:
        if not self.scalar:
            raise self._expected("a number")
        return self._checked(self.node.value, quantity)

    def numbers(self, quantity: Quantity, *forms: str) -> list[float]:
        """A list of as many numbers as one of `forms`, such as "[x, y]", has."""
        counts = [form.count(",") + 1 for form in forms]
        items = self.node.value if isinstance(self.node, yaml.SequenceNode) else []
        if not items or not all(isinstance(item, yaml.ScalarNode) for item in items):
            raise self._expected(" or ".join(forms))
        cells = [item.value for item in items]
        # YAML cuts [0,5; 1,5] and [0,5, 1,5] at every comma, so put the decimal ones back.
        written = cells[0] + "".join(
            ("," if _adjoins(before, item) else ", ") + item.value
            for before, item in zip(items, items[1:], strict=False)
        )
        regrouped = re.split(";|, ", written)
        commas = all(DECIMAL_COMMA.fullmatch(cell) for cell in regrouped)
        if ";" in written or (commas and len(regrouped) in counts and regrouped != cells):
            if len(cells) in counts and ";" not in written:
                raise self.error(f"[{written}] can be read in two ways; use decimal points")
            cells = regrouped
        if len(cells) not in counts:
            raise self._expected(" or ".join(forms))
        return [self._checked(cell, quantity) for cell in cells]

    def points(self, most: int) -> np.ndarray:
        return np.array([item.numbers(COORDINATE, "[x, y]") for item in self.items(most)])

    def items(self, most: int) -> list[Entry]:
        if self.blank:
            return []
        if not isinstance(self.node, yaml.SequenceNode):
            raise self._expected("a list")
        if len(self.node.value) > most:
            raise self.error(f"has {len(self.node.value):,} items; the limit is {most:,}")
        return [
            Entry(node, self.file, f"{self.place}[{index}]")
            for index, node in enumerate(self.node.value)
        ]

    def named(self, merges: int = MAX_DEPTH) -> dict[str, Entry]:
        """A mapping whose keys are the user's own names. They must differ by more than case."""
        if not isinstance(self.node, yaml.MappingNode) or merges == 0:
            raise self._expected("lines of `key: value`")
        entries: dict[str, Entry] = {}
        inherited: dict[str, Entry] = {}
        lines: dict[str, int] = {}
        for key, value in _with_decimal_commas(self.node.value):
            name = Entry(key, self.file, self.place).text()
            place = f"{self.place}.{name}".lstrip(".")
            if name.casefold() in lines:
                raise Entry(key, self.file, place).error(
                    f"is given twice, first on line {lines[name.casefold()]}; keep one"
                )
            lines[name.casefold()] = key.start_mark.line + 1
            if name == "<<":
                for parent in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    inherited = Entry(parent, self.file, self.place).named(merges - 1) | inherited
            else:
                entries[name] = Entry(value, self.file, place)
        return {k: v for k, v in inherited.items() if k.casefold() not in lines} | entries

    def fields(self, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, Entry]:
        """A mapping whose keys are ours. An optional key with nothing after it is left out."""
        valid = [*required, *optional]
        fields: dict[str, Entry] = {}
        for name, entry in self.named().items():
            key = re.sub(r"[\s-]+", "_", name.casefold())
            if key not in valid:
                raise entry.error(f"unknown key {quoted(name)}; {alternatives(key, valid)}")
            if key in fields:
                raise entry.error(f"is given twice, also as {fields[key].place}; keep one")
            if key in required or not entry.blank:
                fields[key] = entry
        if missing := [key for key in required if key not in fields]:
            raise self.error(f"lacks {listed(missing)}; required: {listed(required)}")
        return fields

    def one_of(self, fields: dict[str, Entry], keys: Sequence[str]) -> str:
        """The only one of `keys` among this entry's `fields`."""
        given = [key for key in keys if key in fields]
        if len(given) != 1:
            raise self.error(
                f"needs exactly one of {listed(keys)}, and has {listed(given) or 'none'}"
            )
        return given[0]

    def _checked(self, text: str, quantity: Quantity) -> float:
        value = to_number(text)
        if quantity.low <= value <= quantity.high:
            return value
        valid = f"{quantity.low:g} to {quantity.high:g} {quantity.unit}".rstrip()
        if not math.isfinite(value):
            raise self.error(f"{quoted(text)} is not a number; valid: {valid}")
        if abs(value) > quantity.high and quantity.mistaken_unit:
            raise self.error(f"{text} looks like {quantity.mistaken_unit}; valid: {valid}")
        raise self.error(f"{text} is out of range; valid: {valid}")

    def _expected(self, form: str) -> PpdError:
        if self.scalar:
            found = "nothing" if self.blank else quoted(self.node.value)
        elif isinstance(self.node, yaml.SequenceNode):
            found = f"a list of {len(self.node.value)}"
        else:
            found = "keys and values"
        return self.error(f"expected {form}, found {found}")


def _adjoins(before: yaml.Node, after: yaml.Node) -> bool:
    """Whether only a comma, and no space, stands between two scalars."""
    scalars = isinstance(before, yaml.ScalarNode) and isinstance(after, yaml.ScalarNode)
    return scalars and after.start_mark.index == before.end_mark.index + 1


def _with_decimal_commas(
    pairs: list[tuple[yaml.Node, yaml.Node]],
) -> list[tuple[yaml.Node, yaml.Node]]:
    """YAML reads {circle: 0,17} as a radius of 0 and a key 17. This joins them again."""
    joined: list[tuple[yaml.Node, yaml.Node]] = []
    for key, value in pairs:
        if joined and value.value == "" and _adjoins(joined[-1][1], key) and key.value.isdigit():
            name, whole = joined.pop()
            number = f"{whole.value},{key.value}"
            joined.append(
                (name, yaml.ScalarNode(whole.tag, number, whole.start_mark, key.end_mark))
            )
        else:
            joined.append((key, value))
    return joined
