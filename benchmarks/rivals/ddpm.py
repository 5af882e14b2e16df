"""A DDPM over whole layouts, on the scheduler of `diffusers`.

The network predicts the clean layout. The length of training is chosen for each room against true
layouts, which no user would have, since a longer one may only learn the examples by heart.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from diffusers import DDPMScheduler

from benchmarks.arena import Room
from benchmarks.likeness import covered, held_out, shortest_training
from benchmarks.rivals.examples import Coding, in_one_order
from benchmarks.rivals.learning import Network, Tuning, descend
from benchmarks.store import timed
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.scene import Scene

LEVELS = np.geomspace(0.03, 5.0, 1000)  # noise over signal, at each step of training
STEPS = 20  # in sampling; with 10, one layout in a hundred is invalid, and 40 gain nothing
MOST_DRAWS = 100  # for one layout that is free of overlap
# From this many seconds on: the tuning, and the noise level below which errors count no more.
TUNINGS = {
    0.0: (Tuning(width=64, depth=2, batch=128, learning_rate=0.01, heavy=False), 0.3),
    1.5: (Tuning(width=64, depth=2, batch=256, learning_rate=0.01, heavy=True), 0.1),
    6.0: (Tuning(width=128, depth=3, batch=512, learning_rate=0.01, heavy=True), 0.1),
    60.0: (Tuning(width=192, depth=4, batch=512, learning_rate=0.007, heavy=True), 0.1),
}
LENGTHS = 4.0 ** np.arange(-5, 1)  # shares of the budget that are tried
FEWEST_SECONDS = 0.1  # of those, as a shorter training learns nothing
PATIENCE, LEAST_GAIN = 5.0, 0.005  # s, after which lengths are only tried while the merit gains
TUNING_SEED, JUDGED, COMPARED = 1, 1000, 300  # samples, for validity and for precision and recall
VARIETY = 0.1  # see `_merit`

Order = Callable[[Scene, np.ndarray], np.ndarray]  # puts the examples' like objects in order


@dataclass(frozen=True)
class Sampler:
    coding: Coding
    network: Network

    def sample(self, count: int, seed: int) -> np.ndarray:
        """Layouts (count, objects, 3), just as they come."""
        return self._draw(count, torch.Generator().manual_seed(seed))

    def usable(self, count: int, seed: int) -> np.ndarray:
        """The same, with each that has an overlap drawn again, up to MOST_DRAWS times."""
        generator = torch.Generator().manual_seed(seed)
        layouts, wanted = np.empty((count, len(self.coding.scene.names), 3)), list(range(count))
        for _ in range(MOST_DRAWS):
            layouts[wanted] = self._draw(len(wanted), generator)
            wanted = [k for k in wanted if find_overlap(self.coding.scene, layouts[k])]
            if not wanted:
                break
        return layouts

    @torch.inference_mode()
    def _draw(self, count: int, generator: torch.Generator) -> np.ndarray:
        scheduler, x = _scheduler(), torch.randn(count, self.coding.size, generator=generator)
        for t in scheduler.timesteps:
            x = scheduler.step(self.network(x, t / len(LEVELS)), t, x, generator).prev_sample
        return self.coding.decode(x)


def matched(scene: Scene, examples: np.ndarray) -> np.ndarray:
    return in_one_order(scene, examples)[0]


def train(scene: Scene, examples: np.ndarray, seconds: float) -> Sampler:
    """Learns `examples` (examples, objects, 3) in the order that they have."""
    tuning, finest = TUNINGS[max(start for start in TUNINGS if start <= seconds)]
    coding, scheduler = Coding.of(scene, examples), _scheduler()
    codes, network = coding.encode(examples), Network(coding.size, coding.size, tuning)
    weights = torch.tensor(1 + LEVELS.clip(min=finest) ** -2, dtype=torch.float32)

    def loss() -> torch.Tensor:
        clean = codes[torch.randint(len(codes), (tuning.batch,))]
        t = torch.randint(len(LEVELS), (tuning.batch,))
        guess = network(scheduler.add_noise(clean, torch.randn_like(clean), t), t / len(LEVELS))
        return ((guess - clean).square().sum(dim=1) * weights[t]).mean()

    descend(network, loss, tuning, seconds)
    return Sampler(coding, network)


def trained(room: Room, order: Order = matched) -> tuple[Sampler, float]:
    """The best sampler, and the CPU time [s] of its own training, without the others tried."""
    return room.store.get(f"ddpm-{order.__name__}", partial(_best, room, order))[0]


def seconds_to_precision(room: Room, seed: int) -> float:
    """The CPU time [s] to a precision of 5 cm. Each length tried has a schedule of its own."""
    examples, ordering = _prepared(room, matched, seed)
    teach = partial(train, room.scene, examples)
    return ordering + shortest_training(room, teach, lambda each: each.sample(COMPARED, seed))


def _best(room: Room, order: Order) -> tuple[Sampler, float]:
    examples, ordering = _prepared(room, order, room.seed)
    truth, tried = held_out(room, COMPARED, TUNING_SEED), []
    lengths = [each * room.seconds for each in LENGTHS]
    for length in [each for each in lengths[:-1] if each >= FEWEST_SECONDS] + lengths[-1:]:
        sampler, seconds = timed(partial(train, room.scene, examples, length))
        merit = _merit(room, sampler.sample(JUDGED, TUNING_SEED), truth)
        gain = merit - max(tried, default=(0.0,))[0]
        tried.append((merit, ordering + seconds, sampler))
        if length >= PATIENCE and max(tried)[0] > 1 and gain < LEAST_GAIN:
            break
    _, seconds, sampler = max(tried)
    return sampler, seconds


def _merit(room: Room, samples: np.ndarray, truth: np.ndarray) -> float:
    """The share of valid `samples`, and a little for their precision, recall and balance."""
    fits, some = [room.referee.fit(each) for each in samples], samples[: len(truth)]
    drawn, shown = np.array([fit.label for fit in fits]), np.array(room.layouts.labels)
    balance = sum(min(np.mean(drawn == label), np.mean(shown == label)) for label in set(shown))
    precision, recall = covered(room.scene, some, truth), covered(room.scene, truth, some)
    valid = np.mean([fit.excess <= 1 for fit in fits])
    return valid + VARIETY * precision.mean() * recall.mean() * balance


def _prepared(room: Room, order: Order, seed: int) -> tuple[np.ndarray, float]:
    """The examples in order, and the CPU time [s] that this took."""
    examples, seconds = timed(partial(order, room.scene, room.layouts.poses))
    train(room.scene, examples, 0.01)  # PyTorch's lazy imports are no part of a training
    torch.manual_seed(seed)
    return examples, seconds


@cache
def _scheduler() -> DDPMScheduler:
    kept = 1 / (1 + LEVELS**2)
    scheduler = DDPMScheduler(
        len(LEVELS),
        trained_betas=1 - kept / np.append(1, kept[:-1]),
        prediction_type="sample",
        clip_sample=False,
        timestep_spacing="trailing",
    )
    scheduler.set_timesteps(STEPS)
    return scheduler
