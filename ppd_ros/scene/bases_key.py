"""Writes how bases respond into a user's scene file, and leaves the rest of it as it is."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from ppd_ros.errors import PpdError
from ppd_ros.scene.document import read_document
from ppd_ros.scene.output import new_file
from ppd_ros.scene.scene import Response

_COMMENT = re.compile(r"(?:^|\s)(#.*)")  # the key holds only names and numbers, so never a quoted #


def write_bases(path: Path, responses: Mapping[str, Response]) -> None:
    """Makes `responses` the whole of the scene's `bases:`. Comments stay, those within it too."""
    root = read_document(path).node
    if getattr(root, "flow_style", False):
        raise PpdError(f"{path}: is written in braces; give each top-level key a line of its own")
    text = path.read_bytes().decode()
    ending = "\r\n" if "\r\n" in text else "\n"
    mark = "\N{ZERO WIDTH NO-BREAK SPACE}" * text.startswith("\N{ZERO WIDTH NO-BREAK SPACE}")
    lines = text.removeprefix(mark).splitlines()
    keys = [key for key, _ in root.value]
    edges = [key.start_mark.line for key in keys]
    edges.append(next((i for i in range(edges[-1], len(lines)) if lines[i] == "..."), len(lines)))
    first = last = edges[-1]
    owners: dict[int, str] = {}
    for index, (key, value) in enumerate(root.value):
        if key.value.casefold() == "bases":
            first, last = edges[index], edges[index + 1]
            pairs = value.value if isinstance(value.value, list) else []
            owners = {name.start_mark.line: name.value.casefold() for name, _ in pairs}
    while last > first + 1 and not _COMMENT.sub("", lines[last - 1]).strip():
        last -= 1  # these lines introduce the next key
    old = {number: lines[number] for number in range(first, last)}
    indent = " " * keys[0].start_mark.column
    lines[first:last] = [indent + line for line in _block(responses, old, owners)]
    with new_file(path, edit=True) as draft:
        draft.write_bytes((mark + ending.join(lines) + ending).encode())
        try:
            read_document(draft)
        except PpdError as error:
            raise PpdError(f"{path}: other keys refer to its `bases:`; edit it by hand") from error


def _block(
    responses: Mapping[str, Response], old: dict[int, str], owners: dict[int, str]
) -> list[str]:
    """`old` holds the key's lines, and `owners` the object that begins on some of them."""
    beside: dict[str, list[str]] = {}
    above: dict[str, list[str]] = {}
    owner = ""
    for number, line in old.items():
        owner = owners.get(number, owner)
        if not (comment := _COMMENT.search(line)):
            continue
        if line.lstrip().startswith("#"):
            following = next((name for at, name in owners.items() if at > number), owner)
            above.setdefault(following, []).append(comment[1])
        else:
            beside.setdefault(owner, []).append(comment[1])
    block = ["  ".join(["bases:", *beside.pop("", [])])]
    for name, response in responses.items():
        gain = ", ".join(f"{value:.3f}" for value in response.gain)
        entry = (
            f"  {name}: {{gain: [{gain}], delay: {response.delay:.3f}, lag: {response.lag:.3f}}}"
        )
        block += [f"  {comment}" for comment in above.pop(name.casefold(), [])]
        block.append("  ".join([entry, *beside.pop(name.casefold(), [])]))
    return block + [f"  {each}" for rest in (*above.values(), *beside.values()) for each in rest]
