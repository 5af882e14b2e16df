"""Gradient descent on the steering network."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
import torch
from torch import nn

EPISODES = 3  # in one batch of rooms, before the next is made
FULL_CAUTION = 80.0  # the weight of clearance against progress


class Episodes(Protocol):
    def episode(self, caution: Callable[[], float]) -> Iterator[torch.Tensor]: ...


class Trainer:
    """Updates take turns among `streams` episodes, so that they mix all stages of a run."""

    def __init__(
        self,
        network: nn.Module,
        courses: Callable[[], Episodes],
        rng: np.random.Generator,
        streams: int,
    ) -> None:
        self.network, self._courses, self._rng = network, courses, rng
        hidden: list[nn.Parameter] = []
        rest: list[nn.Parameter] = []
        for name, weights in network.named_parameters():
            (hidden if weights.ndim == 2 and "output" not in name else rest).append(weights)
        self.optimizers = (
            torch.optim.Muon(hidden, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0.01),
        )
        self._streams = [self._losses() for _ in range(streams)]
        self._caution = FULL_CAUTION

    def backward(self, caution: float = FULL_CAUTION) -> float:
        """Finds the gradient of the next window's loss, and returns that loss."""
        self._caution = caution
        loss = next(self._streams[self._rng.integers(len(self._streams))])
        self.network.zero_grad()
        loss.backward()
        return loss.item()

    def update(self, learning_rate: float, caution: float = FULL_CAUTION) -> float:
        loss = self.backward(caution)
        if nn.utils.clip_grad_norm_(self.network.parameters(), 1.0).isfinite():
            for optimizer in self.optimizers:
                optimizer.param_groups[0]["lr"] = learning_rate
                optimizer.step()
        return loss

    def _losses(self) -> Iterator[torch.Tensor]:
        while True:
            course = self._courses()
            for _ in range(EPISODES):
                yield from course.episode(lambda: self._caution)
