"""The description inside a model file. Reading it needs neither PyTorch nor Warp."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.scene_file import scene_from_text

FORMAT = 2
KEY = "ppd_ros"  # the one metadata entry, in JSON


def read_description(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "numpy") as file:
            description = json.loads((file.metadata() or {})[KEY])
        found, _ = description["format"], description["scene"]
    except OSError as error:
        raise PpdError(f"{path}: cannot read the model: {error}") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise PpdError(f"{path} is not a whole model; `ppd train` writes one") from error
    if found not in (1, FORMAT):
        raise PpdError(f"{path} has model format {found}, but this version reads 1 to {FORMAT}")
    return description


def stored_scene(path: Path) -> Scene:
    return scene_from_text(read_description(path)["scene"], str(path))
