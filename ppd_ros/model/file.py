"""Model files: safetensors, so that loading one runs no code."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, load_file, save
from torch import nn

from ppd_ros.errors import PpdError
from ppd_ros.layouts.arrangements import Arrangement
from ppd_ros.layouts.clusters import Clusters
from ppd_ros.layouts.destination import DestinationNetwork
from ppd_ros.layouts.free_arrangements import FreeArrangement
from ppd_ros.layouts.placement import PlacementNetwork
from ppd_ros.model.damage import CHECKSUM, checksum, find_damage
from ppd_ros.model.model import Model
from ppd_ros.model.poster import PosterNetwork
from ppd_ros.model.steering import SteeringNetwork
from ppd_ros.model.stored import FORMAT, KEY, read_description
from ppd_ros.scene.output import new_file
from ppd_ros.scene.scene_file import scene_from_text, scene_to_text

ARRAYS = ("mean", "components", "codes")
KEYS = {"components": "ways"}  # where a field has another name in the file
CLUSTER_ARRAYS = ("cluster_of", "offsets", "shapes", "periods")
FREE_ARRAYS = ("kinds", "codes", "spacing")


def save_model(model: Model, path: Path) -> None:
    tensors = _networks(model).state_dict()
    for k, each in enumerate(model.arrangements):
        tensors |= _put(f"arrangements.{k}", each, ARRAYS)
    for k, free in enumerate(model.free_arrangements):
        tensors |= _put(f"free.{k}", free, FREE_ARRAYS)
        tensors |= _put(f"free.{k}", free.clusters, CLUSTER_ARRAYS)
    description = {
        "format": FORMAT,
        "command": model.command,
        "recipe": "poster" if isinstance(model.steering, PosterNetwork) else "default",
        "scene": scene_to_text(model.scene),
        "arrangements": [{"label": each.label, "count": each.count} for each in model.arrangements],
        "free": [{"label": each.label, "count": each.count} for each in model.free_arrangements],
    }
    description[CHECKSUM] = checksum(description, _arrays(tensors))
    write_tensors(path, tensors, {KEY: json.dumps(description)})


def load_model(path: Path) -> Model:
    description = read_description(path)
    # Not mapped, since a file that is replaced would then change under a running node.
    scene, tensors = scene_from_text(description["scene"], str(path)), load(Path(path).read_bytes())

    def take(prefix: str, names: Sequence[str]) -> dict[str, Any]:
        return {name: tensors.pop(_key(prefix, name)).numpy() for name in names}

    try:
        if damage := find_damage(description, _arrays(tensors)):
            raise ValueError(damage)
        arrangements = tuple(
            Arrangement(**entry, **take(f"arrangements.{k}", ARRAYS))
            for k, entry in enumerate(description["arrangements"])
        )
        free = tuple(
            FreeArrangement(
                clusters=Clusters(scene, **take(f"free.{k}", CLUSTER_ARRAYS)),
                **entry,
                **take(f"free.{k}", FREE_ARRAYS),
            )
            for k, entry in enumerate(description.get("free", []))
        )
        steering = PosterNetwork(scene) if description["recipe"] == "poster" else SteeringNetwork()
        destination, placers = DestinationNetwork(arrangements), tuple(map(PlacementNetwork, free))
        command = description["command"]
        model = Model(
            scene, arrangements, destination, free, placers, steering=steering, command=command
        )
        _networks(model).load_state_dict(tensors)
    except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise PpdError(f"{path} is damaged ({error}); restore it, or train it again") from error
    return model


def load_steering(path: Path) -> SteeringNetwork:
    network = SteeringNetwork()
    try:
        network.load_state_dict(load_file(path))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise PpdError(f"{path} holds no steering weights; `ppd pretrain` writes them") from error
    if damage := find_damage({}, _arrays(network.state_dict())):
        raise PpdError(f"{path} is damaged ({damage}); restore it, or pretrain again")
    return network


def write_tensors(path: Path, tensors: dict[str, torch.Tensor], metadata: dict[str, str]) -> None:
    with new_file(path) as temporary:
        temporary.write_bytes(save({k: v.cpu().contiguous() for k, v in tensors.items()}, metadata))


def _arrays(tensors: dict[str, torch.Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.numpy(force=True) for name, tensor in tensors.items()}


def _key(prefix: str, name: str) -> str:
    return f"{prefix}.{KEYS.get(name, name)}"


def _put(prefix: str, record: object, names: Sequence[str]) -> dict[str, torch.Tensor]:
    return {_key(prefix, name): torch.tensor(getattr(record, name)) for name in names}


def _networks(model: Model) -> nn.Module:
    placers = nn.ModuleList(model.placers)
    return nn.ModuleDict(
        {"destination": model.destination, "placers": placers, "steering": model.steering}
    )
