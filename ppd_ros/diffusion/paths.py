"""Paths between finished examples and messes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor

X = TypeVar("X")


@dataclass(frozen=True)
class Trajectory(Generic[X]):
    """Called with t (examples,), it gives x_t."""

    at: Callable[[Tensor], X]
    T: Tensor  # (examples,) steps

    def __call__(self, t: Tensor) -> X:
        return self.at(t)


def straight_line(T: int | Tensor) -> Callable[[Tensor, Tensor], Trajectory[Tensor]]:
    """The poster's path, x_t = (1 - t/T) x0 + (t/T) ε, for tensors (examples, ...)."""

    def path(x0: Tensor, mess: Tensor) -> Trajectory[Tensor]:
        steps = torch.as_tensor(T, device=x0.device).expand(len(x0))

        def at(t: Tensor) -> Tensor:
            return torch.lerp(x0, mess, (t / steps).reshape(-1, *[1] * (x0.ndim - 1)).to(x0))

        return Trajectory(at, steps)

    return path


def pick_rows(states: Sequence[Tensor]) -> Trajectory[Tensor]:
    """The trajectory whose x_t is `states[t]`, for tensors (examples, ...)."""
    stacked = torch.stack(list(states))
    examples = torch.arange(stacked.shape[1], device=stacked.device)
    return Trajectory(lambda t: stacked[t, examples], torch.full_like(examples, len(states) - 1))


def reversed_untidying(
    untidy: Callable[[X, X], Iterable[X]],
    collect: Callable[[Sequence[X]], Trajectory[X]] = pick_rows,  # type: ignore[assignment]
) -> Callable[[X, X], Trajectory[X]]:
    """The default path: a rollout of D from x0 toward ε, which M learns to play backward.

    `untidy(x0, ε)` yields the states after x0. It need not reach ε: wherever it stops is a mess,
    and the way back avoids all that the rollout avoided. `collect` indexes states by t, and is
    needed only for those that are not plain tensors.
    """

    @torch.no_grad()
    def path(x0: X, mess: X) -> Trajectory[X]:
        return collect([x0, *untidy(x0, mess)])

    return path
