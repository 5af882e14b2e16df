"""The poster's two algorithms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch
from torch import Tensor

from ppd_ros.diffusion.paths import Trajectory

X = TypeVar("X", bound=Any)  # D's state
Y = TypeVar("Y")  # a point of the path; often the same


def uniform_step(T: Tensor) -> Tensor:
    """t ~ Uniform(1, T)."""
    return 1 + (torch.rand(T.shape, device=T.device) * T).long()


def train(
    x0: Y,
    M: Callable[[X, Tensor], Tensor],
    D: Callable[[X, Tensor], X],
    q: Callable[[Y], Y],
    path: Callable[[Y, Y], Trajectory[Y]],
    L: Callable[[Y, X], Tensor],
    *,
    window: int = 1,
    first_step: Callable[[Tensor], Tensor] = uniform_step,
    enter: Callable[[Any], X] = lambda x_t: x_t,
) -> Iterator[Tensor]:
    """Algorithm 1. Yields losses to minimise; `next(train(...))` is the poster's.

    Each loss covers `window` steps through D. The next goes on from the state that M reached,
    until every example has reached t = 0. Where D's state holds more than the path does
    (velocities, say), `enter` makes one from the other.
    """
    x_at = path(x0, q(x0))
    t = first_step(x_at.T)
    x = enter(x_at(t))
    while t.any():
        losses = []
        for _ in range(window):
            x = D(x, M(x, t))
            t = (t - 1).clamp(min=0)
            losses.append(L(x_at(t), x))
        yield torch.stack(losses).mean()
        x = x.detach()


@torch.no_grad()
def sample(
    x: X, M: Callable[[X, Tensor], Tensor], D: Callable[[X, Tensor], X], T: Tensor
) -> Iterator[X]:
    """Algorithm 2. Yields the state after each step from the mess x; the last is the sample.

    In a real room, D sends v to the bases and returns the poses that are sensed next.
    """
    for step in range(int(T.max())):
        x = D(x, M(x, (T - step).clamp(min=0)))
        yield x
