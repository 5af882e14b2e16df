"""Rules: what the set network has learned of labels whose examples are unlike each other.

A layout keeps them if the network leaves it as it is, with little doubt, and if its gaps and angles
are such as the examples have. `slots` is a scene with one object for each row of `poses`.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from ppd_ros.diffusion import algorithms
from ppd_ros.layouts.examples import Examples
from ppd_ros.layouts.network import Context, SetNetwork
from ppd_ros.layouts.relations import Relations
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.scene import Layouts, Scene

STEPS, SETTLING = 24, 3  # T, and the last steps, which have no noise
RATE, SETTLING_RATE = 0.3, 0.7  # shares of the way to the estimate of x0, in one step
NOISE = 0.3  # doubts, at the first step
BODIES, BATCHES = 100, 4  # in a batch of samples; and how many of those are tried
SCATTER = 1.5  # units of noise on the start of the last sample; the first has none
SAMPLED, JUDGED = 1.0, 1.6  # times the examples' doubt: the most in a free sample, and in a room
SHAKEN = 0.25  # share of the farthest stray's way, within which an object may be in place
CALIBRATED, USUAL = 300, 0.85  # examples that are measured, and the share whose doubt is usual
PEERS = 8  # examples, at least, that say what is usual
NEW = (2.0, 5.0)  # times the most doubt, and times the usual, for a new number of objects
SLACK = {SAMPLED: 1, JUDGED: 5}  # bins by which a gap or an angle may differ from the examples'


class Rules(nn.Module):
    def __init__(self, scene: Scene, examples: Examples, labels: tuple[str, ...]) -> None:
        super().__init__()
        self.labels, self.kinds = labels, tuple(dict.fromkeys(examples.kinds))
        self.network = SetNetwork(scene, labels, self.kinds)
        present = np.isfinite(examples.layouts.poses[..., 0]).astype(int)
        counts = present @ (np.array(examples.kinds)[:, None] == self.kinds)
        own = {name: np.array(examples.layouts.labels) == name for name in labels}
        self._rows = {name: _thinned(np.flatnonzero(rows)) for name, rows in own.items()}
        self.counts = {name: counts[rows] for name, rows in self._rows.items()}  # of each type
        self.doubts = nn.Buffer(torch.zeros(len(counts)))  # units, for those examples
        most = scene.each("position_tolerance").max() / float(self.network.unit)
        self.most_doubt = nn.Buffer(torch.tensor(most).float())
        unit = self.network.unit
        self._relations = [Relations(self.kinds, unit, len(rows)) for rows in self._rows.values()]
        self.relations = nn.ModuleList(self._relations)

    def calibrate(self, scene: Scene, examples: Layouts) -> None:
        """Measures the examples with the trained network."""
        for k, (label, measured) in enumerate(self._rows.items()):
            for row in measured:
                present = np.isfinite(examples.poses[row, :, 0])
                slots = scene.slots(np.array(scene.kinds)[present])
                layouts, doubts = self._settled(slots, label, examples.poses[row, None][:, present])
                self._relations[k].add(slots, layouts[0])
                self.doubts[row] = float(doubts[0])

    def nearest(self, slots: Scene, label: str, poses: np.ndarray) -> np.ndarray | None:
        """The layout that `poses` stand close to, if it keeps the rules. NaN rows are filled in."""
        seen = np.isfinite(poses[:, 0])
        # The same room always gets the same verdict.
        flights = self._flights(slots, label, poses, seen, np.random.default_rng(0))
        rooms = iter([poses[None]]) if seen.all() else flights
        return next((layout for _, layout in self._checked(slots, label, rooms, JUDGED)), None)

    def samples(
        self,
        slots: Scene,
        label: str,
        poses: np.ndarray,
        held: np.ndarray,
        rng: np.random.Generator,
    ) -> Iterator[np.ndarray]:
        """Checked layouts that the room flies to, while the objects that are `held` stay.

        Each comes again with those free to settle too, as they may not stand quite right.
        """
        flights = self._flights(slots, label, poses, held, rng)
        for flown, layout in self._checked(
            slots, label, flights, JUDGED if held.any() else SAMPLED
        ):
            yield from (flown, layout) if held.any() else (layout,)

    @torch.no_grad()
    def steady(self, slots: Scene, label: str, poses: np.ndarray) -> np.ndarray:
        """Which objects the network would leave where they are."""
        seen = np.isfinite(poses[None, :, 0])
        x = self.network.coordinates(slots).state(poses[None])
        estimate, _ = self.network(x, self.network.context(slots, [label], seen, seen & False))
        moves = (estimate - x).norm(dim=-1)[0].numpy()
        return seen[0] & (moves < max(SHAKEN * moves.max(), self._usual(slots, label)[0]))

    def _flights(
        self,
        slots: Scene,
        label: str,
        poses: np.ndarray,
        held: np.ndarray,
        rng: np.random.Generator,
    ) -> Iterator[np.ndarray]:
        """Algorithm 2, for batches of starts that are ever less like `poses`."""
        rooms, coordinates = max(2, BODIES // len(poses)), self.network.coordinates(slots)
        context = self._context(slots, label, np.tile(held, (rooms, 1)))

        def noise() -> Tensor:
            values = rng.normal(size=(rooms, len(poses), 4)) * ~held[:, None]
            return torch.tensor(values).float() * context.movable

        def M(x: Tensor, t: Tensor) -> Tensor:
            estimate, doubt = self.network(x, context)
            fading = NOISE * (t - SETTLING).clamp(min=0) / STEPS
            rate = RATE if t > SETTLING else SETTLING_RATE
            return rate * (estimate - x) + fading * doubt.exp()[..., None] * noise()

        low, high = np.column_stack([slots.bounds, [-np.pi, np.pi]])
        for scatter in torch.linspace(0, SCATTER, BATCHES * rooms).view(BATCHES, rooms, 1, 1):
            starts = np.where(np.isnan(poses), rng.uniform(low, high, (rooms, *poses.shape)), poses)
            mess = coordinates.state(starts) + scatter * noise()
            *_, x = algorithms.sample(mess, M, torch.add, torch.tensor(STEPS))
            yield coordinates.poses(x)

    def _checked(
        self, slots: Scene, label: str, batches: Iterator[np.ndarray], margin: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Those of `batches` that keep the rules, each also as the network would leave it.

        Where the examples vary a type's number, one that none of them has cannot be like theirs.
        Then a layout need only leave the scene's clearance, and those most like them come first.
        """
        usual, new = self._usual(slots, label)
        most = margin * np.multiply([float(self.most_doubt), usual], NEW if new else 1).min()
        relations = self._relations[self.labels.index(label)]
        least = slots.clearance / margin if new else 0.0
        found = []
        for batch in batches:
            layouts, doubts = self._settled(slots, label, batch)
            for k in np.flatnonzero(doubts <= most):
                if least_gap(slots, layouts[[k]]) > least:
                    strange = relations.strange(slots, layouts[k], SLACK[margin])
                    if new:
                        found.append(((strange, doubts[k]), (batch[k], layouts[k])))
                    elif not strange:
                        yield batch[k], layouts[k]
        yield from (pair for _, pair in sorted(found, key=lambda each: each[0]))

    def _usual(self, slots: Scene, label: str) -> tuple[float, bool]:
        """The doubt in examples with the nearest numbers of objects; and whether the number is a
        new one, of a type whose number they vary."""
        counts = self.counts[label]
        apart = np.abs(counts - [slots.kinds.count(kind) for kind in self.kinds])
        misfits = apart.sum(axis=1)
        like = self._rows[label][misfits <= np.sort(misfits)[:PEERS].max()]
        new = misfits.all() and not apart[0, np.ptp(counts, axis=0) == 0].any()
        return float(self.doubts[like].quantile(USUAL)), bool(new)

    @torch.no_grad()
    def _settled(
        self, slots: Scene, label: str, poses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rooms after the last steps of a flight, and the greatest doubt that is left in each."""
        coordinates = self.network.coordinates(slots)
        x = coordinates.state(poses)
        context = self._context(slots, label, np.zeros(poses.shape[:2], bool))
        for _ in range(SETTLING):
            estimate, doubt = self.network(x, context)
            doubt = doubt.exp() + (estimate - x).norm(dim=-1)  # more while it still moves
            x = x.lerp(estimate, SETTLING_RATE)
        return coordinates.poses(x), doubt.amax(dim=1).numpy()

    def _context(self, slots: Scene, label: str, held: np.ndarray) -> Context:
        return self.network.context(slots, [label] * len(held), np.ones_like(held), held)


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + (len(rows) - 1) // CALIBRATED]
