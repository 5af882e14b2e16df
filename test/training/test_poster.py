import numpy as np
import pytest
import torch
from small_rooms import kind, scene_of

from ppd_ros.model.poster import PosterNetwork
from ppd_ros.training.poster import Recipe

DISC = kind("disc", 0.2)
SCENE = scene_of(DISC, DISC, kind("table", (0.8, 0.4)))


def test_the_loss_does_not_blame_M_for_a_line_that_runs_through_a_body():
    recipe = Recipe(SCENE, PosterNetwork(SCENE), runs=1)
    apart, overlapping = (torch.tensor([[[0, 0, 0], [x, 0, 0], [0, 1, 0]]]) for x in (1.0, 0.2))
    losses = [recipe.L(due, recipe.D(due, 0 * due)).item() for due in (apart, overlapping)]
    assert recipe.D(overlapping, 0 * apart)[0, :2, 0].tolist() == pytest.approx([-0.1, 0.3])
    assert losses[0] == losses[1] < recipe.L(apart, apart + 0.05)


def test_like_objects_are_interchangeable_and_unlike_ones_are_not():
    torch.manual_seed(0)
    network, poses, t = PosterNetwork(SCENE), torch.randn(1, 3, 3), torch.tensor([5])
    torch.nn.init.normal_(network.output.weight)
    for order, same in (([1, 0, 2], True), ([2, 1, 0], False)):
        swapped, plain = network(poses[:, order], t), network(poses, t)[:, order]
        assert np.allclose(swapped.detach(), plain.detach(), atol=1e-4) == same
