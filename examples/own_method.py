"""Trains a room with a q and an M of one's own, and runs the result in the node.

python examples/own_method.py train SCENE.yaml LAYOUTS.csv MODEL MINUTES
python examples/own_method.py --ros-args -p model:=MODEL
"""

import sys

import numpy as np
import torch
from torch import nn

from ppd_ros import api


def a_few_strays(scene, layouts, seed):
    """q: a mess (objects, 3) for each of `layouts`, in which nothing touches."""
    strays = np.random.default_rng(seed).integers(1, 4)
    return api.messes(scene, layouts, seed, count=strays)


@api.register_network
class Repulsion(nn.Module):
    """M: the guide's velocity, and a learned push from each thing that is near."""

    def __init__(self):
        super().__init__()
        self.hidden, self.output = nn.Linear(api.LINK, 32), nn.Linear(32, 1)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, view: api.View) -> torch.Tensor:
        nearness, normal = view.geometry[:, :1], view.geometry[:, 1:]
        pushes = -self.output(self.hidden(view.links).relu()) * nearness * normal
        push = torch.zeros_like(view.plain).index_add(0, view.bodies, pushes)
        return view.plain + view.awake[:, None] * (view.axes * push[:, None]).sum(dim=2)


if __name__ == "__main__":
    if sys.argv[1:2] != ["train"]:
        sys.exit(api.run_node())
    scene_file, layouts_file, out, minutes = sys.argv[2:]
    scene = api.read_scene(scene_file)
    layouts = api.read_layouts(layouts_file, scene)
    model = api.train(scene, layouts, q=a_few_strays, M=Repulsion(), minutes=float(minutes))
    api.save_model(model, out)
