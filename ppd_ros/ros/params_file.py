"""Reads a ROS 2 parameter file, for the launch file and `ppd doctor`. It needs no rclpy."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ppd_ros.errors import PpdError

SECTION = "ros__parameters"


def read_params_file(path: str | Path, *namespaces: str) -> dict[str, Any]:
    """The tidy node's parameters in any of `namespaces`, by their dotted names.

    Unlike ROS, this lets a section called `tidy` apply in any namespace, and refuses a file with
    no section for the node: a `dry_run` that silently missed its node would move the furniture.
    """
    try:
        document = yaml.safe_load(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise PpdError(f"{path}: cannot be read: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise PpdError(f"{path}: is not YAML: {error}") from error
    nodes = ["/".join(["", *filter(None, each.split("/")), "tidy"]) for each in namespaces]
    values, found = {}, False
    for keys, value in _leaves(document):
        if SECTION in keys:
            split = keys.index(SECTION)
            if any(_applies("/".join(keys[:split]), node) for node in nodes):
                found = True
                if value not in (None, []) and keys[-1] != SECTION:  # ROS has no empty values
                    values[".".join(keys[split + 1 :])] = value
    if not found:
        raise PpdError(f"{path}: has nothing for the node {nodes[0]}; begin it `/**:` `{SECTION}:`")
    return values


def _leaves(tree: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(tree, dict) and tree:
        for key, branch in tree.items():
            yield from _leaves(branch, (*keys, str(key)))
    else:
        yield keys, None if tree == {} else tree


def _applies(section: str, node: str) -> bool:
    """In a section's name, `*` stands for one part of a node's name and `**` for any number."""
    wildcards = {"*": "/[^/]+", "**": "(/[^/]+)*"}
    parts = list(filter(None, section.split("/")))
    pattern = "".join(wildcards.get(part, "/" + re.escape(part)) for part in parts)
    return parts == ["tidy"] or bool(re.fullmatch(pattern, node))
