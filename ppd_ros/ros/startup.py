"""From the tidy node's parameters to its scene and supervisor.

Bad parameters are refused before PyTorch, which takes seconds, is imported.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rclpy.node import Node

from ppd_ros.errors import PpdError
from ppd_ros.model.stored import stored_scene
from ppd_ros.ros.declare import declare
from ppd_ros.ros.inputs import full_name
from ppd_ros.ros.isolation import is_simulated
from ppd_ros.ros.session import DISCOVERY
from ppd_ros.ros.survey import find_sources
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.shipped import find_model
from ppd_ros.supervisor.parameters import (
    CHANGEABLE,
    NodeSettings,
    Parameters,
    for_objects,
    parameter_fields,
    read_parameters,
    read_settings,
    with_implied,
    without_wiring,
)

if TYPE_CHECKING:
    from ppd_ros.model.model import Model
    from ppd_ros.supervisor.supervisor import Supervisor


def find_scene(model: str, scene: str) -> Scene:
    if scene:
        return read_scene(scene)
    if model:
        return stored_scene(find_model(model))
    raise PpdError("neither model nor scene is set; a model tidies, and a scene alone captures")


def read_configuration(
    node: Node, given: Mapping[str, Any]
) -> tuple[Scene, Parameters, dict[str, Any]]:
    """The scene and the parameters that `given` means in `node`'s namespace, also as a dict."""
    values = with_implied(given)
    if is_simulated(node.get_namespace()):
        values = without_wiring(values)  # an absolute topic name would lead out of the namespace
    settings = read_settings(NodeSettings(), values)
    scene = find_scene(settings.model, settings.scene)
    parameters = read_parameters(values, scene.names)
    for base in parameters.bases:
        full_name(node, base.topic)
    return scene, parameters, values


def supervise(
    node: Node, scene: Scene, parameters: Parameters, values: dict[str, Any]
) -> tuple[Supervisor, Parameters]:
    """Loads what the node's checked parameters name, and declares them."""
    scene, model, parameters = load_room(node, scene, parameters, values)

    from ppd_ros.supervisor.supervisor import Supervisor

    # A hundred objects would have over a thousand parameters, so theirs appear only where given.
    own = {name: field for name, field in parameter_fields(scene.names).items() if name in values}
    declare(node, parameter_fields() | own, values, CHANGEABLE)
    settings, sources = parameters.supervisor, parameters.sources
    return Supervisor(scene, model, settings, sources, True, parameters.senses), parameters


def load_room(
    node: Node, scene: Scene, parameters: Parameters, values: dict[str, Any]
) -> tuple[Scene, Model | None, Parameters]:
    """Loads the model, and adds to `values` where the objects' poses were found."""
    announced = time.monotonic() + DISCOVERY
    path = find_model(parameters.node.model) if parameters.node.model else None

    import torch

    from ppd_ros.model.file import load_model

    torch.set_num_threads(1)  # one room is too small to share out, and waiting threads jitter
    model = load_model(path) if path else None
    if model and parameters.node.scene:
        scene = model.with_scene(scene).scene  # which lists the objects in the model's order
    # The publishers that are running have announced themselves, unless that was missed.
    values |= find_sources(node, scene, values, max(announced - time.monotonic(), 0.0))
    return scene, model, read_parameters(values, scene.names)


def change_room(
    node: Node, supervisor: Supervisor, values: dict[str, Any]
) -> tuple[Parameters, dict[str, Any]]:
    """Gives `supervisor` the model and scene that `values` name. A refusal changes nothing."""
    settings = read_settings(NodeSettings(), values)
    scene = find_scene(settings.model, settings.scene)
    scene.mask([*settings.absent, *settings.pinned])
    values = for_objects(values, scene.names)
    parameters = read_parameters(values, scene.names)
    scene, model, parameters = load_room(node, scene, parameters, values)
    adaptation = settings.adaptation(scene)
    if model:
        model.adapted(adaptation).check_label(None if settings.layouts_file else settings.label)
    supervisor.load(scene, model, parameters.sources, parameters.senses)
    return parameters, values
