"""Training for one room: its layouts, a check in simulation, and tuning if the check needs it."""

from __future__ import annotations

import copy
import itertools
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from ppd_ros.control.controller import Options
from ppd_ros.errors import PpdError
from ppd_ros.layouts.examples import Examples
from ppd_ros.layouts.families import find_arrangements
from ppd_ros.layouts.repertoire import Repertoire
from ppd_ros.layouts.rules import Rules
from ppd_ros.layouts.shifting import with_messes
from ppd_ros.model.file import load_steering
from ppd_ros.model.model import Model
from ppd_ros.model.poster import PosterNetwork
from ppd_ros.scene.overlap import first_overlap
from ppd_ros.scene.scene import Layouts, Scene
from ppd_ros.simulation.messes import messes
from ppd_ros.training.checks import Check, check, check_changes
from ppd_ros.training.course import Course
from ppd_ros.training.poster import train_poster
from ppd_ros.training.rooms import Q, Room, realistic_bases
from ppd_ros.training.rules import train_rules
from ppd_ros.training.trainer import Trainer

ROUND = 200  # updates of steering between checks
MOST_ROUNDS = 2  # when no time is given
POSTER_UPDATES = 4000  # when no time is given
LEARNING_RATE = 1.5e-3  # half of pretraining's, so that what it learned is kept
BODIES = 300  # in one batch
CHECKED_BODIES, CHECKED_RUNS = 1400, (5, 100)  # in one check, and its least and most runs
PLANNED_RUNS = 5  # about the most in a check that need a timetable, since each waits for its plan
GOOD = 0.97  # of the runs that steering drives, the share that it must finish with no timetable
STEERED = 0.5  # share of runs that steering must drive to be worth tuning
VAST = 150.0  # s to cross a floor, above which it is not tuned on either, and checked only briefly
CHECK_SHARE = 0.3  # of the time, kept for the closing check
QUICK = Options(period=0.1, recovery=False, patient=False)  # for the checks between rounds
MESSED_BODIES, MESSES = 3200, (32, 200)  # that the destination learns q from; least and most messes
FEWEST_FOR_RULES = 20  # arrangements of one label; fewer are only reproduced
RULE_UPDATES = 6000


def mess_count(scene: Scene) -> int:
    return int(np.clip(MESSED_BODIES // len(scene.names), *MESSES))


def _progress(updates: int, stop: float) -> Iterator[float]:
    """The share that is done before each update: of `updates`, or of the time until `stop`."""
    began = time.monotonic()
    for update in range(updates):
        if (now := time.monotonic()) >= stop:
            return
        yield max(update / updates, (now - began) / (stop - began))


def _whole_layouts(known: Repertoire) -> np.ndarray:
    """The examples that have every object; for labels with none, layouts with the rest parked."""
    examples, everything = known.examples.layouts, np.ones(len(known.scene.names), bool)
    whole, labels = np.isfinite(examples.poses).all(axis=(1, 2)), np.array(examples.labels)
    result = [*examples.poses[whole]]
    for label in sorted({*labels} - {*labels[whole]}):
        for each in known.fitted(everything, label, aimed=True):
            result += [*each.layout(each.codes)]
    return np.array(result)


@dataclass
class Teaching:
    scene: Scene
    layouts: Layouts
    seed: int = 0
    device: torch.device = torch.device("cpu")
    until: float = np.inf  # on `time.monotonic()`
    report: Callable[[str], object] = lambda stage: None  # called after each small piece of work
    q: Q | None = None
    rule_updates: int = RULE_UPDATES
    curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        torch.manual_seed(self.seed)
        self._rng = np.random.default_rng(self.seed)
        self._began = time.monotonic()
        self._stop = self._began + (1 - CHECK_SHARE) * (self.until - self._began)
        examples = Examples(self.layouts, self.scene.kinds)
        arrangements = tuple(find_arrangements(self.scene, self.layouts))
        self._known = Repertoire(self.scene, examples, arrangements)
        self._whole = _whole_layouts(self._known)
        self._checked: dict[Model, Check] = {}

    def destination_only(self, pretrained: Path | nn.Module) -> Model:
        if not isinstance(pretrained, nn.Module):
            pretrained = load_steering(pretrained)
        return replace(self._with_arrangements(pretrained), rules=self._rules())

    def default_recipe(self, pretrained: Path | nn.Module, tune: bool = False) -> Model:
        """Steering is tuned on the room if a check finds it wanting, or if `tune` asks for that.

        Where most runs go by a timetable, or are long and lonely, it has too little to do.
        """
        model = self.destination_only(pretrained)
        found = self.closing_check(model)
        if self._vast or found.steered <= STEERED * len(found.outcomes):
            return model
        return self._tuned(model, tune) if tune or found.unaided < GOOD * found.steered else model

    def poster_recipe(self) -> Model:
        if self.scene.cars.any():
            raise PpdError("the poster recipe cannot drive cars; use the default recipe")
        network = PosterNetwork(self.scene).to(self.device)
        model = self._with_arrangements(network)
        progress = _progress(POSTER_UPDATES if self.until == np.inf else sys.maxsize, self._stop)
        self._follow("poster", train_poster(self.scene, self._whole, network, self._rng, progress))
        network.cpu()
        return model

    def closing_check(self, model: Model) -> Check:
        """Runs from new messes, once for each model. The first few tell how many to run."""
        if time.monotonic() < self.until and model not in self._checked:
            self.report("checking")
            starts, few = self._messes(self._checked_runs()), CHECKED_RUNS[0]
            first = check(model, starts[:few], Options(seed=self.seed), self.until)
            planned = len(first.outcomes) - first.unaided
            more = starts[few : few * (PLANNED_RUNS // planned) if planned else None]
            found = first + check(model, more, Options(seed=self.seed + 1), self.until)
            self._checked[model] = self._plotted(found)
        return self._checked.get(model, Check([], 0, 0))

    def changes(self, model: Model) -> dict[tuple[str, str], str]:
        """See `check_changes`. A model of the poster's recipe cannot be asked for a label."""
        if isinstance(model.steering, PosterNetwork):
            return {}
        self.report("checking")
        layouts = {
            label: model.sample(self._whole[0], self._rng, label).places for label in model.labels
        }
        return check_changes(model, layouts, Options(seed=self.seed), self.until)

    def _tuned(self, best: Model, persist: bool) -> Model:
        """A round is kept if it does better on the same messes. The first that does not is the
        last, unless tuning is to `persist`."""
        starts, network = self._messes(self._checked_runs()), copy.deepcopy(best.steering)
        network.to(self.device)
        trainer = Trainer(network, lambda: Course(self._rooms(), network, self._rng), self._rng, 6)
        began = time.monotonic()
        record = self._quick_check(best, starts)
        stop = self._stop - (time.monotonic() - began)  # each round ends with another such check
        for _ in range(MOST_ROUNDS) if self.until == np.inf else itertools.count():
            if time.monotonic() > stop:
                break
            self._follow("steering", self._round(trainer, stop))
            tuned = replace(best, steering=copy.deepcopy(network).cpu())
            trial = self._quick_check(tuned, starts)
            if len(trial.outcomes) >= len(record.outcomes) and trial.merit > record.merit:
                best, record = tuned, trial
            if record.merit[0] >= GOOD or not (persist or best is tuned):
                break
        return best

    def _with_arrangements(self, steering: nn.Module) -> Model:
        scene, known = self.scene, self._known
        samples = self._messes(mess_count(scene))
        arrangements = tuple(with_messes(scene, each, samples) for each in known.arrangements)
        return Model(scene, known.examples, arrangements, steering=steering)

    def _rules(self) -> Rules | None:
        """The set network, for the labels that have many arrangements."""
        unlike = Counter(each.label for each in self._known.arrangements if each.count)
        if not (labels := tuple(name for name in unlike if unlike[name] >= FEWEST_FOR_RULES)):
            return None
        rules, own = Rules(self.scene, self._known.examples, labels), self.layouts
        rows = np.flatnonzero(np.isin(own.labels, labels))
        ids, own_labels = (tuple(each[k] for k in rows) for each in (own.ids, own.labels))
        own = Layouts(ids, own_labels, own.poses[rows])
        pool = self._messes(4 * mess_count(self.scene))
        progress = _progress(self.rule_updates, self._stop)
        self._follow(
            "rules", train_rules(self.scene, own, rules.network, pool, self._rng, progress)
        )
        rules.calibrate(self.scene, self.layouts)
        return rules

    def _round(self, trainer: Trainer, stop: float) -> Iterator[float]:
        for update, share in enumerate(_progress(ROUND, stop)):
            yield trainer.update(LEARNING_RATE * min((update + 1) / 10, 1 - share))

    def _rooms(self) -> list[Room]:
        scene = realistic_bases(self.scene, self._rng)
        return [Room(scene, self._whole, self.q)] * max(1, BODIES // len(scene.names))

    def _follow(self, stage: str, losses: Iterator[float]) -> None:
        for loss in itertools.takewhile(lambda _: time.monotonic() < self._stop, losses):
            self._plot(f"{stage} loss", loss)
            self.report(stage)

    def _plot(self, curve: str, value: float) -> None:
        self.curves.setdefault(curve, []).append((time.monotonic() - self._began, value))

    @property
    def _vast(self) -> bool:
        diagonal = np.linalg.norm(np.ptp(self.scene.bounds, axis=0))
        return bool(diagonal / self.scene.each("max_speed").min() > VAST)

    def _checked_runs(self) -> int:
        if self._vast:
            return CHECKED_RUNS[0]
        return int(np.clip(CHECKED_BODIES // len(self.scene.names), *CHECKED_RUNS))

    def _messes(self, count: int) -> np.ndarray:
        examples = self._rng.choice(self._whole, count)
        result = (self.q or messes)(self.scene, examples, int(self._rng.integers(2**31)))
        if np.shape(result) != examples.shape or not np.isfinite(result).all():
            raise PpdError(
                f"q gave poses {np.shape(result)}; they must be finite, and {examples.shape}"
            )
        if self.q and (overlap := first_overlap(self.scene, result)):
            raise PpdError(f"q gave a mess in which {overlap[1]}")
        return result

    def _quick_check(self, model: Model, starts: np.ndarray) -> Check:
        self.report("checking")
        return self._plotted(check(model, starts, replace(QUICK, seed=self.seed), self._stop))

    def _plotted(self, found: Check) -> Check:
        if found.outcomes:
            self._plot("share tidy with no timetable", found.merit[0])
        return found
