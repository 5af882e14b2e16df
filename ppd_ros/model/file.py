"""Model files: safetensors, so that loading one runs no code."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load
from safetensors.torch import load_file, save
from torch import nn

from ppd_ros.errors import PpdError
from ppd_ros.layouts.arrangements import Arrangement
from ppd_ros.layouts.examples import Examples
from ppd_ros.layouts.rules import Rules
from ppd_ros.model.damage import CHECKSUM, checksum, find_damage
from ppd_ros.model.migration import from_format_1
from ppd_ros.model.model import Model
from ppd_ros.model.poster import PosterNetwork, PosterTransformer
from ppd_ros.model.steering import SteeringNetwork
from ppd_ros.model.stored import FORMAT, KEY, read_description
from ppd_ros.scene.output import new_file
from ppd_ros.scene.scene import Layouts
from ppd_ros.scene.scene_file import scene_from_text, scene_to_text

ARRAYS = ("mean", "components", "codes", "q")  # of an arrangement
NETWORKS: dict[str, type[nn.Module]] = {"default": SteeringNetwork}  # by their names in a file

Network = TypeVar("Network", bound=type[nn.Module])


def register_network(kind: Network) -> Network:
    """Lets this process save and open models that steer by `kind`, which takes no arguments."""
    NETWORKS[kind.__name__] = kind
    return kind


def save_model(model: Model, path: Path) -> None:
    examples = model.examples.layouts
    present = np.isfinite(examples.poses[..., 0])
    arrays = {"examples.present": present, "examples.poses": examples.poses[present]}
    for k, each in enumerate(model.arrangements):
        arrays |= {f"arrangements.{k}.{name}": getattr(each, name) for name in ARRAYS}
    tensors = {name: torch.tensor(values) for name, values in arrays.items()}
    tensors |= _networks(model).state_dict()
    description = {
        "format": FORMAT,
        "command": model.command,
        "recipe": _recipe(model.steering),
        "scene": scene_to_text(model.scene),
        "examples": {"ids": examples.ids, "labels": examples.labels, "kinds": model.examples.kinds},
        "rules": model.rules.labels if model.rules else [],
        "arrangements": [
            {"label": each.label, "count": each.count, "kinds": each.kinds}
            for each in model.arrangements
        ],
    }
    description[CHECKSUM] = checksum(description, _arrays(tensors))
    write_tensors(path, tensors, {KEY: json.dumps(description)})


def load_model(path: Path) -> Model:
    description = read_description(path)
    # Not mapped, since a file that is replaced would then change under a running node.
    scene, arrays = scene_from_text(description["scene"], str(path)), load(Path(path).read_bytes())
    try:
        if damage := find_damage(description, arrays):
            raise ValueError(damage)
        if description["format"] == 1:
            description, arrays = from_format_1(scene, description, arrays)
        arrangements = tuple(
            Arrangement(
                entry["label"],
                entry["count"],
                tuple(entry["kinds"]),
                *(arrays.pop(f"arrangements.{k}.{name}") for name in ARRAYS),
            )
            for k, entry in enumerate(description["arrangements"])
        )
        ids, labels, kinds = (tuple(description["examples"][n]) for n in ("ids", "labels", "kinds"))
        poses = np.full((len(ids), len(kinds), 3), np.nan)
        poses[arrays.pop("examples.present")] = arrays.pop("examples.poses")
        examples = Examples(Layouts(ids, labels, poses), kinds)
        if (recipe := description["recipe"]) not in (*NETWORKS, "poster"):
            raise PpdError(
                f"{path} steers by {recipe}; only a program that registers it can open it"
            )
        poster = PosterTransformer if "steering.identity" in arrays else PosterNetwork
        steering = poster(scene) if recipe == "poster" else NETWORKS[recipe]()
        command = description["command"]
        ruled = tuple(description.get("rules", ()))
        rules = Rules(scene, examples, ruled) if ruled else None
        model = Model(scene, examples, arrangements, rules, steering=steering, command=command)
        _networks(model).load_state_dict({k: torch.tensor(v) for k, v in arrays.items()})
    except (IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise PpdError(f"{path} is damaged ({error}); restore it, or train it again") from error
    return model


def load_steering(path: Path, kind: type[SteeringNetwork] = SteeringNetwork) -> SteeringNetwork:
    network = kind()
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


def _recipe(steering: nn.Module) -> str:
    names = {kind: name for name, kind in NETWORKS.items()}
    names |= {PosterNetwork: "poster", PosterTransformer: "poster"}
    if type(steering) not in names:
        raise PpdError(f"{type(steering).__name__} cannot be saved until `register_network` has it")
    return names[type(steering)]


def _networks(model: Model) -> nn.Module:
    return nn.ModuleDict(
        {"steering": model.steering} | ({"rules": model.rules} if model.rules else {})
    )
