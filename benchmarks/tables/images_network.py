"""The U-Net that both methods train, and the training loop that they share."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 32  # channels at 14 × 14 pixels, twice that below: minutes of training on one core
EMBEDDING = 64  # features of the time
BATCH = 64  # images in an update
RATE = 5e-3  # the highest learning rate
WARM_UP = 0.03  # share of the updates over which the rate rises; it then falls to zero


class Convolution(nn.Module):
    """3 × 3, with its weights kept as a matrix, which is all that Muon takes."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.matrix = nn.Parameter(torch.randn(outputs, 9 * inputs) / (18 * inputs) ** 0.5)
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.matrix.unflatten(1, (3, 3, -1)).permute(0, 3, 1, 2)
        return functional.conv2d(x, kernel, stride=self.stride, padding=1)


class Block(nn.Module):
    """A residual pair of convolutions, with the time added between them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Convolution(width, width), Convolution(width, width)
        self.time = nn.Linear(EMBEDDING, width)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        hidden = self.first(functional.silu(x)) + self.time(time)[:, :, None, None]
        return x + self.second(functional.silu(hidden))


class UNet(nn.Module):
    """Images (count, 1, 28, 28) and times (count,) in [0, 1] to images, by way of 14, 7 and 4."""

    def __init__(self) -> None:
        super().__init__()
        wide = 2 * WIDTH
        self.time = nn.Sequential(nn.Linear(16, EMBEDDING), nn.SiLU())
        self.enter = nn.Conv2d(4, WIDTH, 3, padding=1)
        self.down = nn.ModuleList([Block(WIDTH), Block(wide)])
        self.shrink = nn.ModuleList([Convolution(WIDTH, wide, 2), Convolution(wide, wide, 2)])
        self.middle = Block(wide)
        self.grow = nn.ModuleList([nn.Conv2d(wide, wide, 1), nn.Conv2d(wide, WIDTH, 1)])
        self.up = nn.ModuleList([Block(wide), Block(WIDTH)])
        self.leave = nn.Conv2d(WIDTH, 4, 3, padding=1)

    def forward(self, images: Tensor, times: Tensor) -> Tensor:
        angles = times[:, None] * torch.logspace(0, 1.5, 8)
        x = functional.pixel_unshuffle(images, 2).contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16):
            time = self.time(torch.cat([angles.sin(), angles.cos()], dim=1))
            x, skips = self.enter(x), []
            for block, shrink in zip(self.down, self.shrink, strict=True):
                skips.append(block(x, time))
                x = shrink(skips[-1])
            x = self.middle(x, time)
            for grow, block, skip in zip(self.grow, self.up, reversed(skips), strict=True):
                x = block(skip + functional.interpolate(grow(x), skip.shape[2:]), time)
            x = self.leave(x)
        return functional.pixel_shuffle(x.float().contiguous(), 2)


def fit(loss: Callable[[UNet, Tensor], Tensor], images: Tensor, updates: int, seed: int) -> UNet:
    """A network trained on `loss`. The seed alone decides its first weights and its batches."""
    torch.manual_seed(seed)
    network = UNet()
    batches = torch.randint(len(images), (updates, BATCH))
    named = dict(network.named_parameters())
    matrices = [named.pop(name) for name in list(named) if name.endswith("matrix")]
    optimizers = (
        torch.optim.Muon(matrices, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(named.values(), betas=(0.9, 0.99), weight_decay=0.01, fused=True),
    )
    for update, batch in enumerate(batches):
        network.zero_grad()
        loss(network, images[batch]).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        rate = RATE * min((update + 1) / (WARM_UP * updates), 1 - update / updates)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
    return network.requires_grad_(False)
