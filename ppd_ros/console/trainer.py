"""The console's training process. It reads a job as JSON, and prints its progress as JSON lines."""

from __future__ import annotations

import json
import os
import sys
import time
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ppd_ros.errors import PpdError
from ppd_ros.model.file import load_model, save_model
from ppd_ros.model.model import Model
from ppd_ros.scene.output import check_output
from ppd_ros.scene.scene import Layouts, Scene
from ppd_ros.scene.scene_file import scene_from_text
from ppd_ros.scene.tables import read_layouts
from ppd_ros.shipped import shipped
from ppd_ros.training.teaching import Teaching

NICENESS = 10  # the node's control steps come first


def train(job: dict[str, Any]) -> None:
    until, out = time.monotonic() + job["seconds"], Path(job["out"])
    check_output(out, "model")
    scene = scene_from_text(job["scene"], "tidy/room")
    layouts = read_layouts(job["layouts"], scene)
    if job["model"]:
        layouts = with_known(scene, layouts, load_model(Path(job["model"])))
    report = lru_cache(1)(lambda stage: _say(stage=stage))  # each stage once
    teaching = Teaching(scene, layouts, until=until, report=report)
    model = teaching.default_recipe(shipped("models/steering.safetensors"))
    check = teaching.closing_check(model)
    save_model(replace(model, command="ppd console"), out)
    _say(stage="done", passed=check.passed, runs=len(check.outcomes))


def with_known(scene: Scene, layouts: Layouts, model: Model) -> Layouts:
    """Adds the labels that only `model` has: teaching one layout must not cost the others."""
    old, taught = model.examples, set(map(str.casefold, layouts.labels))
    kept = [k for k, label in enumerate(old.layouts.labels) if label.casefold() not in taught]
    if not kept:
        return layouts
    ids, labels = (tuple(each[k] for k in kept) for each in (old.layouts.ids, old.layouts.labels))
    known = replace(old, layouts=Layouts(ids, labels, old.layouts.poses[kept])).of(scene)
    poses = np.concatenate([layouts.poses, known.poses])
    return Layouts(tuple(map(str, range(len(poses)))), layouts.labels + labels, poses)


def _say(**news: object) -> None:
    print(json.dumps(news), flush=True)


if __name__ == "__main__":
    os.nice(NICENESS)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        train(json.load(sys.stdin))
    except PpdError as error:
        _say(stage="failed", problem=str(error))
