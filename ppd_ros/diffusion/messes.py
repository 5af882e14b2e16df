"""Distributions of messes, q, that suit any state. Those for rooms are in `simulation.messes`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

X = TypeVar("X")


def fixed(state: X) -> Callable[[X], X]:
    """Always the same mess."""
    return lambda _: state


def uniform(low: Tensor | float, high: Tensor | float) -> Callable[[Tensor], Tensor]:
    return lambda x0: low + (high - low) * torch.rand_like(x0)


def gaussian(mean: Tensor | float, spread: Tensor | float) -> Callable[[Tensor], Tensor]:
    return lambda x0: mean + spread * torch.randn_like(x0)
