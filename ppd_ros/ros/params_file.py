"""Parameters as ROS 2 spells them, in files and on command lines. It needs no rclpy."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from ppd_ros.errors import PpdError
from ppd_ros.scene.document import Entry, read_document

SECTION = "ros__parameters"
LONGEST_LIST = 10_000  # one item for each object
# rcl has its own rules for a value with no quotation marks, which are not those of YAML.
TRUE = ("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON")
FALSE = ("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF")
INTEGERS = {r"[-+]?0[xX][\da-fA-F]+": 16, r"[-+]?0[0-7]*": 8, r"[-+]?[1-9]\d*": 10}
FLOAT = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|\.?inf|infinity|\.?nan)"


def read_params_file(path: str | Path, *namespaces: str) -> dict[str, Any]:
    """The tidy node's parameters in any of `namespaces`, by their dotted names.

    Unlike ROS, this lets a section called `tidy` apply in any namespace, and refuses a file with
    no section for the node: a `dry_run` that silently missed its node would move the furniture.
    """
    document = read_document(Path(path).expanduser())
    nodes = ["/".join(["", *filter(None, each.split("/")), "tidy"]) for each in namespaces]
    values, found = {}, False
    for keys, entry in _leaves(document):
        if SECTION in keys:
            split = keys.index(SECTION)
            if any(_applies("/".join(keys[:split]), node) for node in nodes):
                found = True
                # ROS has no empty values.
                if keys[-1] != SECTION and (value := _value(entry)) not in (None, []):
                    values[".".join(keys[split + 1 :])] = value
    if not found:
        raise PpdError(f"{path}: has nothing for the node {nodes[0]}; begin it `/**:` `{SECTION}:`")
    return values


def as_arguments(values: Mapping[str, Any]) -> list[str]:
    """To follow `--ros-args`. Text is quoted: launch_ros would let the label 08 become a number."""
    arguments = []
    for name, value in values.items():
        if isinstance(value, list) and any(isinstance(item, float) for item in value):
            value = [float(item) if type(item) is int else item for item in value]  # rcl mixes none
        arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    return arguments


def _leaves(entry: Entry, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Entry]]:
    if isinstance(entry.node, yaml.MappingNode) and entry.node.value:
        for key, branch in entry.named().items():
            yield from _leaves(branch, (*keys, key))
    else:
        yield keys, entry


def _value(entry: Entry) -> Any:
    if entry.blank or isinstance(entry.node, yaml.MappingNode):
        return None
    if not entry.scalar:
        return [_value(item) for item in entry.items(LONGEST_LIST)]
    text = entry.node.value
    if getattr(entry.node, "style", None) in ("'", '"'):
        return text
    if text in TRUE or text in FALSE:
        return text in TRUE
    for pattern, base in INTEGERS.items():
        if re.fullmatch(pattern, text):
            return int(text, base)
    if re.fullmatch(FLOAT, text, re.IGNORECASE):
        return float(re.sub(r"\.(?=[in])", "", text.lower()))
    return text


def _applies(section: str, node: str) -> bool:
    """In a section's name, `*` stands for one part of a node's name and `**` for any number."""
    wildcards = {"*": "/[^/]+", "**": "(/[^/]+)*"}
    parts = list(filter(None, section.split("/")))
    pattern = "".join(wildcards.get(part, "/" + re.escape(part)) for part in parts)
    return parts == ["tidy"] or bool(re.fullmatch(pattern, node))
