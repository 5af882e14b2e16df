"""Where, in the range of an arrangement, a mess goes. Nothing here is trained by descent.

The mess has a code too: how the room, with its objects matched to their places, is shifted and
varied. Algorithm 2 flies that code to the examples', each blurred into a small cloud. For such
clouds the M that Algorithm 1 would find is known in closed form.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ppd_ros.diffusion import algorithms
from ppd_ros.layouts.arrangements import Arrangement, nearest_order
from ppd_ros.layouts.examples import rows_for
from ppd_ros.scene.scene import Scene

STEPS = 40  # T
BLUR = 0.5  # the variance about each example, where that of all is 1
URGENCY = 1.5  # power of its travel time by which an object's weight in the code grows
LEAST_SPREAD = 0.05  # of the codes of messes, which may all be alike


def with_messes(scene: Scene, each: Arrangement, messes: np.ndarray) -> Arrangement:
    """`each`, knowing where the codes of `messes` (messes, objects, 3) lie and how widely."""
    if not each.varies:
        return each
    slots, rows = scene.slots(each.kinds), rows_for(scene.kinds, each.kinds)
    codes = np.array([encode(slots, each, mess[rows]) for mess in messes])
    return replace(each, q=np.stack([codes.mean(axis=0), codes.std(axis=0).clip(LEAST_SPREAD)]))


def encode(scene: Scene, each: Arrangement, poses: np.ndarray) -> np.ndarray:
    """The code, tidy or not, that best suits the objects with longest to go."""
    order, speeds = nearest_order(scene, poses, each.mean), scene.each("max_speed")[:, None]
    times = np.nan_to_num((poses - each.mean[order])[:, :2]) / speeds
    urgency = np.linalg.norm(times, axis=1, keepdims=True) ** URGENCY + 1e-9
    components = (each.components[:, order, :2] / speeds * urgency).reshape(
        len(each.components), times.size
    )
    return np.linalg.lstsq(components.T, (times * urgency).ravel(), rcond=0.1)[0]


def fly(scene: Scene, each: Arrangement, poses: np.ndarray) -> np.ndarray:
    """The code that `poses` go to. Over all of q, such codes spread as those of the examples do."""
    if not each.varies:
        return each.codes[0]
    codes, (mean, spread) = torch.tensor(each.codes), each.q

    def M(x: Tensor, t: Tensor) -> Tensor:
        share = float(t) / STEPS
        variance = share**2 + BLUR * (1 - share) ** 2
        offsets = x - (1 - share) * codes
        # What each example, blurred, would have been if the path from it had led to x.
        aims = codes + offsets * BLUR * (1 - share) / variance
        return ((-0.5 * offsets.square().sum(dim=1) / variance).softmax(dim=0) @ aims - x) / t

    mess = torch.tensor((encode(scene, each, poses) - mean) / spread)
    *_, code = algorithms.sample(mess, M, torch.add, torch.tensor(STEPS))
    return code.numpy()
