"""The network and the training loop that the learned rivals share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn

from benchmarks.store import for_seconds

WARM_UP = 0.03  # share of the budget over which the learning rate rises
WEIGHT_DECAY = 0.01
OCTAVES = 6  # of the sines that encode the step


@dataclass(frozen=True)
class Tuning:
    width: int
    depth: int  # residual blocks
    batch: int
    learning_rate: float
    heavy: bool  # Muon and bfloat16, whose fixed costs only a training of some seconds repays


class Network(nn.Module):
    """A residual MLP. The step, from 0 to 1, scales and shifts the input of every block."""

    def __init__(self, inputs: int, outputs: int, tuning: Tuning) -> None:
        super().__init__()
        width = tuning.width
        self.first, self.last = nn.Linear(inputs, width), nn.Linear(width, outputs)
        self.modulation = nn.Linear(2 * OCTAVES, 2 * width * tuning.depth)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(tuning.depth)
        )
        for weights in (*self.last.parameters(), *self.modulation.parameters()):
            nn.init.zeros_(weights)

    def forward(self, inputs: torch.Tensor, step: torch.Tensor) -> torch.Tensor:
        phases = step.reshape(-1, 1) * 2.0 ** torch.arange(OCTAVES)
        terms = self.modulation(torch.cat([phases.sin(), phases.cos()], dim=1))
        terms, hidden = terms.chunk(2 * len(self.blocks), dim=1), self.first(inputs)
        for block, scale, shift in zip(self.blocks, terms[::2], terms[1::2], strict=True):
            normed = nn.functional.layer_norm(hidden, hidden.shape[-1:])
            hidden = hidden + block(torch.addcmul(shift, normed, 1 + scale))
        return self.last(hidden)


def descend(
    network: Network, loss: Callable[[], torch.Tensor], tuning: Tuning, seconds: float
) -> None:
    """Trains for `seconds` of CPU time, over which the learning rate falls to zero."""
    matrices, rest = [], []
    for name, weights in network.named_parameters():
        inner = "blocks" in name and weights.ndim == 2
        (matrices if tuning.heavy and inner else rest).append(weights)
    optimizers = [torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True)]
    if matrices:
        optimizers += [
            torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")
        ]
    for used in for_seconds(seconds):
        network.zero_grad()
        with torch.autocast("cpu", enabled=tuning.heavy):
            value = loss()
        value.backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = tuning.learning_rate * min(used / WARM_UP, 1 - used)
            optimizer.step()
    network.zero_grad()
    network.requires_grad_(False)
