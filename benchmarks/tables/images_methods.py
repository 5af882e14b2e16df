"""Our two algorithms and a DDPM, each as a way to train a U-Net and to run it.

Pixels lie in [-1, 1]. A noise level σ is that of x₀ + σ ε, which each method scales to its own x_t.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import torch
from diffusers import DDIMScheduler
from torch import Tensor
from torch.nn.functional import mse_loss

from benchmarks.tables.images_network import UNet
from ppd_ros.diffusion import algorithms, messes, paths

T = 50  # network calls for one sample
TIMESTEPS = 1000  # that the DDPM trains on, as is usual
NOISE_STEP = 10  # our t at which images are denoised, and so the network calls that it takes
NOISE = NOISE_STEP / (T - NOISE_STEP)  # σ at that step


@dataclass(frozen=True)
class Levels:
    """The log-normal σ of training, which teaches a velocity better than even steps do."""

    log_mean: float
    log_spread: float

    def draw(self, count: int) -> Tensor:
        return torch.empty(count).log_normal_(self.log_mean, self.log_spread)


# Both methods tried both. The first is the better for us, and for the DDPM's SSIM.
LOW, HIGH = Levels(-1.4, 1.3), Levels(-0.8, 1.2)


def D(x: Tensor, v: Tensor) -> Tensor:
    return x + v / T


@dataclass(frozen=True)
class Ours:
    """Algorithms 1 and 2, on straight lines to Gaussian noise."""

    def loss(self, network: UNet, x0: Tensor) -> Tensor:
        def first_step(steps: Tensor) -> Tensor:
            noise = LOW.draw(len(steps))
            return (steps * noise / (1 + noise)).ceil().long()

        def M(x: Tensor, t: Tensor) -> Tensor:
            return _velocity(network, x, t)

        q, path = messes.gaussian(0.0, 1.0), paths.straight_line(T)
        # Times T², the error of one step is that of the velocity, and as large as the DDPM's.
        return T**2 * next(algorithms.train(x0, M, D, q, path, mse_loss, first_step=first_step))

    def generate(self, network: UNet, noise: Tensor, fresh_noise: bool = True) -> Tensor:
        return self._reverse(network, noise, T, fresh_noise)

    def denoise(self, network: UNet, noisy: Tensor) -> Tensor:
        return self._reverse(network, noisy / (1 + NOISE), NOISE_STEP, fresh_noise=False)

    def denoise_at_once(self, network: UNet, noisy: Tensor) -> Tensor:
        x = noisy / (1 + NOISE)
        return D(x, NOISE_STEP * _velocity(network, x, torch.full((len(x),), NOISE_STEP)))

    def _reverse(self, network: UNet, x: Tensor, steps: int, fresh_noise: bool) -> Tensor:
        def M(x: Tensor, t: Tensor) -> Tensor:
            v = _velocity(network, x, t)
            return _with_fresh_noise(x, v, t) if fresh_noise else v

        *_, x = algorithms.sample(x, M, D, torch.full((len(x),), steps))
        return x


def _velocity(network: UNet, x: Tensor, t: Tensor) -> Tensor:
    """The network sees x_t with the steady variance that a DDPM's has."""
    share = (t / T).reshape(-1, 1, 1, 1)
    return network(x / share.hypot(1 - share), t / T)


def _with_fresh_noise(x: Tensor, v: Tensor, t: Tensor) -> Tensor:
    """The velocity to a draw of x_t−1, given x_t and the image that v aims at."""
    now = (t / T).reshape(-1, 1, 1, 1)
    then = now - 1 / T
    image, noise = x + now * v, x - (1 - now) * v
    kept = then * (1 - now) / (now * (1 - then))  # σ then, over σ now
    noise = kept * noise + (1 - kept**2).sqrt() * torch.randn_like(x)
    return T * (torch.lerp(image, noise, then) - x)


@dataclass(frozen=True)
class Ddpm:
    """diffusers' cosine schedule. Its DDIM step is the ancestral one when η = 1.

    It predicts v, which halves the FID that predicting x₀ gives at this budget.
    """

    levels: Levels

    @cached_property
    def scheduler(self) -> DDIMScheduler:
        return DDIMScheduler(
            TIMESTEPS,
            beta_schedule="squaredcos_cap_v2",
            prediction_type="v_prediction",
            clip_sample=False,
        )

    def loss(self, network: UNet, x0: Tensor) -> Tensor:
        noise, t = torch.randn_like(x0), self._timesteps(self.levels.draw(len(x0)))
        target = self.scheduler.get_velocity(x0, noise, t)
        return mse_loss(network(self.scheduler.add_noise(x0, noise, t), t / TIMESTEPS), target)

    def generate(self, network: UNet, noise: Tensor, fresh_noise: bool = True) -> Tensor:
        return self._reverse(network, noise, TIMESTEPS - 1, T, fresh_noise)

    def denoise(self, network: UNet, noisy: Tensor, calls: int = NOISE_STEP) -> Tensor:
        first = int(self._timesteps(torch.tensor([NOISE])))
        x = noisy * self.scheduler.alphas_cumprod[first].sqrt()
        return self._reverse(network, x, first, calls, fresh_noise=False)

    def denoise_at_once(self, network: UNet, noisy: Tensor) -> Tensor:
        return self.denoise(network, noisy, calls=1)

    def _timesteps(self, noise: Tensor) -> Tensor:
        """Those whose σ is nearest to each of `noise`."""
        levels = (1 / self.scheduler.alphas_cumprod - 1).sqrt()
        return torch.bucketize(noise, (levels[:-1] + levels[1:]) / 2)

    def _reverse(
        self, network: UNet, x: Tensor, first: int, calls: int, fresh_noise: bool
    ) -> Tensor:
        # The scheduler takes its stride from the number of steps in a whole run.
        self.scheduler.set_timesteps(TIMESTEPS // (first // calls + 1))
        for t in range(first, -1, -(TIMESTEPS // self.scheduler.num_inference_steps)):
            output = network(x, torch.full((len(x),), t / TIMESTEPS))
            x = self.scheduler.step(output, t, x, eta=float(fresh_noise)).prev_sample
        return x
