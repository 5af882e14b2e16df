"""Algorithm 1 for the set network, with free flight as D."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from ppd_ros.diffusion import algorithms
from ppd_ros.diffusion.messes import fixed
from ppd_ros.diffusion.paths import straight_line
from ppd_ros.layouts.arrangements import nearest_order
from ppd_ros.layouts.network import Context, SetNetwork
from ppd_ros.scene.poses import compose, relative
from ppd_ros.scene.scene import Layouts, Scene

STEPS = 200  # T
BODIES, ROOMS = 200, (4, 24)  # in one batch; the least and the most
LEARNING_RATE, WARM_UP = 0.01, 0.02  # and the share of the training in which it is reached
LEVER = 0.5  # units of position that count as much as a radian
TREMBLE = 0.025  # units, at most, of noise on every state: more than the examples' own
FINEST = 0.01  # units of doubt below which an error counts no more for being small
DOUBTING = 0.15  # the weight of the doubt in the loss
NEAR_MISSES = 0.35  # share of the messes that are a layout with one thing wrong
FAULTS = {"strays": 0.2, "exchange": 0.28, "parts": 0.2, "swings": 0.32}  # shares of those
PINNED = 0.15  # share of the rooms in which some objects are pinned at their places
OBSTRUCTED, OBSTACLE = 0.3, (0.15, 0.6)  # share of the rooms that get a box; its reach in units


def train_rules(
    scene: Scene,
    examples: Layouts,
    network: SetNetwork,
    messes: np.ndarray,
    rng: np.random.Generator,
    progress: Iterable[float],
) -> Iterator[float]:
    """One update for each share of the training in `progress`. Yields each one's loss."""
    present, coordinates = np.isfinite(examples.poses[..., 0]), network.coordinates(scene)
    everything = network.context(scene, list(examples.labels), present, ~present)
    rooms = int(np.clip(BODIES / present.sum(axis=1).mean(), *ROOMS))
    optimizers = _optimizers(network)
    for share in progress:
        rows = rng.integers(len(present), size=rooms)
        layouts, near = examples.poses[rows], rng.random(rooms) < NEAR_MISSES
        mess = np.array([_matched(scene, each, rng.choice(messes), rng) for each in layouts])
        for k in np.flatnonzero(near):
            mess[k] = _near_miss(scene, layouts[k], mess[k], rng)
        pinned = rng.random(mess.shape[:2]) < rng.random((rooms, 1))
        pinned &= rng.random((rooms, 1)) < PINNED
        x0 = coordinates.state(layouts)
        reach = np.where(present[rows], scene.reach / coordinates.unit, -np.inf)
        context = replace(
            everything,
            label=everything.label[rows],
            present=everything.present[rows],
            pinned=torch.tensor(pinned),
            walls=torch.cat([everything.walls[rows], _boxes(x0, reach, rng)], dim=1),
        )
        mess = np.where(pinned[..., None], layouts, mess)
        # Precision is learned at small t. A near miss is hardest to see when it is whole.
        shares = np.where(near, 2 * rng.random(rooms), rng.uniform(-0.2, 1, rooms).clip(0) ** 2)
        t = 1 + torch.tensor(shares * STEPS).long().clamp(max=STEPS - 1)
        loss = _loss(network, context, x0, coordinates.state(mess), t)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimizer in optimizers:
            rate = min(share / WARM_UP + 0.05, 1.0, 1.4 * (1 - share))
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * rate
            optimizer.step()
        yield loss.item()


def _loss(network: SetNetwork, context: Context, x0: Tensor, mess: Tensor, t: Tensor) -> Tensor:
    """An error counts for more where the network is sure, and its doubt learns the median error.

    That is at least the room's mean error, since a fault may be plain when its culprit is not.
    """
    doubts = []

    def M(x: Tensor, t: Tensor) -> Tensor:
        seen = x + TREMBLE * torch.rand(len(x), 1, 1) * torch.randn_like(x)
        estimate, doubt = network(seen, context)
        doubts.append(doubt)
        return (estimate - x) / t[:, None, None]

    def L(due: Tensor, x: Tensor) -> Tensor:
        miss = (x - due) * t[:, None, None] * torch.tensor([1, 1, LEVER, LEVER])  # of x0
        miss[..., 2:] *= context.symmetry[:, None] > 0
        lengths, present = (miss.square().sum(dim=-1) + 1e-5).sqrt(), context.present
        mean = (lengths * present).sum(dim=1, keepdim=True) / present.sum(dim=1, keepdim=True)
        doubt, due_doubt = doubts.pop()[present], lengths.maximum(mean)[present].detach().log()
        weights = (doubt.detach().exp() + FINEST).rsqrt()
        return (lengths[present] * weights + DOUBTING * (doubt - due_doubt).abs()).mean()

    path = straight_line(STEPS)
    return next(algorithms.train(x0, M, torch.add, fixed(mess), path, L, first_step=lambda _: t))


def _matched(
    scene: Scene, layout: np.ndarray, mess: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """As many objects of `mess` as `layout` has, each in the row of a near place."""
    mess, present = mess.copy(), np.isfinite(layout[:, :1])
    for members in scene.groups.values():
        mess[members] = rng.permutation(mess[members])
    return mess[nearest_order(scene, layout, np.where(present, mess, -1e3))]


def _near_miss(
    scene: Scene, layout: np.ndarray, mess: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`layout` with a few strays, with some objects exchanged, with each of its parts moved as a
    whole, or with each object swung about the middle of its part."""
    result, rows = layout.copy(), rng.permutation(np.flatnonzero(np.isfinite(layout[:, 0])))
    unlike = [row for row in rows if scene.types[row] is not scene.types[rows[0]]]
    fault = rng.choice(list(FAULTS), p=list(FAULTS.values()))
    if fault == "exchange" and unlike:
        other = min(unlike[:3], key=lambda row: abs(scene.reach[row] - scene.reach[rows[0]]))
        some = [_nearest_alike(scene, layout, row, rows) for row in (rows[0], other)]
        count = min(int(rng.integers(1, 5)), *map(len, some))
        one, another = (each[:count] for each in some)
        result[one], result[another] = layout[another], layout[one]
    elif fault in ("parts", "swings"):
        # Each part is what stands nearest to one of the largest objects.
        largest = rows[scene.reach[rows] == scene.reach[rows].max()]
        middles = layout[(largest if len(largest) > 1 else rows)[: rng.integers(2, 7)]]
        part = np.nan_to_num(cdist(layout[:, :2], middles[:, :2])).argmin(axis=1)
        sizes = rng.random() * np.array([*[scene.reach.mean() * rng.integers(2)] * 2, 0.4])
        moves = (rng.normal(size=middles.shape) * sizes)[part]
        if fault == "swings":
            moves = rng.normal(size=layout.shape) * sizes * [0, 0, 1]
        result = compose(middles[part] + moves, relative(middles[part], layout))
    else:
        strays = rows[: rng.geometric(0.5)]
        result[strays] = mess[rng.permutation(rows)[: len(strays)]]
    return result[nearest_order(scene, layout, np.nan_to_num(result, nan=-1e3), power=0.5)]


def _nearest_alike(scene: Scene, layout: np.ndarray, row: int, rows: np.ndarray) -> np.ndarray:
    alike = rows[[scene.types[each] is scene.types[row] for each in rows]]
    return alike[cdist(layout[[row], :2], layout[alike, :2])[0].argsort()]


def _boxes(x0: Tensor, reach: np.ndarray, rng: np.random.Generator) -> Tensor:
    """The walls (rooms, 4, 2) of a box near each layout, but clear of it; for most, far away."""
    rooms, points = len(x0), x0[..., :2].numpy() @ [1, 1j]
    size = rng.uniform(*OBSTACLE, (rooms, 1))
    near = points[np.arange(rooms), (rng.random(reach.shape) + reach.clip(max=0)).argmax(axis=1)]
    tries = near[:, None] + 1.5 * rng.normal(size=(rooms, 4, 2)) @ [1, 1j]
    gaps = (np.abs(tries[..., None] - points[:, None]) - reach[:, None]).min(axis=2) - size
    clear = (gaps > OBSTACLE[0]) & (rng.random((rooms, 1)) < OBSTRUCTED)
    centres = np.where(clear.any(axis=1), tries[np.arange(rooms), clear.argmax(axis=1)], 100.0)
    clockwise = np.exp(1j * (rng.uniform(0, np.pi, (rooms, 1)) - np.arange(5) * np.pi / 2))
    corners = torch.tensor(centres[:, None] + size * clockwise, dtype=torch.complex64)
    return corners.unfold(1, 2, 1)


def _optimizers(network: SetNetwork) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers, and Adam for the rest."""
    hidden = [p for p in network.rounds.parameters() if p.ndim == 2 and min(p.shape) > 8]
    rest = [p for p in network.parameters() if not any(p is each for each in hidden)]
    return [
        torch.optim.Muon(hidden, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
    ]
