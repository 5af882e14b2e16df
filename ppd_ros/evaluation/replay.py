"""Feeds a bag's poses to a model's controller, and compares its commands with the recorded ones.

This is open loop. The room moves as it did, whatever the model asks, so a replay shows where two
controllers differ, and not whether the new one would have tidied the room.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ppd_ros.bags.listing import topics_of
from ppd_ros.bags.playback import pose_handlers, timed
from ppd_ros.bags.reader import Bag
from ppd_ros.bags.recording import Recording
from ppd_ros.errors import PpdError
from ppd_ros.evaluation.motion import REST, clean_tracks, resample
from ppd_ros.evaluation.prediction import COMMAND_TIMEOUT
from ppd_ros.evaluation.spans import Span, find_spans
from ppd_ros.layouts.arrangements import nearest_order
from ppd_ros.model.model import Model
from ppd_ros.supervisor.supervisor import Supervisor

PEOPLE_TYPES = ("geometry_msgs/msg/PoseArray",)
ALIKE = math.radians(30)  # between two commands that count as going the same way


@dataclass(frozen=True)
class Replayed:
    """Differences are root mean squares over the commands in which either asks for motion."""

    begin: float  # s
    steps: int
    label: str  # that the model was asked for
    state: str  # the model's last word, or why it would not start
    speed: float  # m/s of the recorded commands, for scale
    speed_difference: float  # m/s
    turn_difference: float  # rad/s
    same_way: float  # the share of commands to travel that point alike
    destination_difference: float  # m from the model's places to where the run ended, at worst


def replay(bag: Bag, recording: Recording, model: Model) -> list[Replayed]:
    if not any(len(track.times) for track in recording.commands):
        raise PpdError(f"{bag.path}: holds no commands to compare with; record cmd_vel too")
    tracks = clean_tracks(recording)
    spans = find_spans(recording, tracks, model)
    # The operator's buttons are in the recorded runs already: they began and ended them.
    settings = dataclasses.replace(
        recording.wiring.parameters.supervisor, dry_run=False, dead_man_timeout=0.0
    )
    senses = recording.wiring.parameters.senses
    supervisor = Supervisor(model.scene, model, settings, recording.wiring.sources, senses=senses)
    player = _Player(bag, recording, supervisor)
    ends = (resample(tracks, span.end - 0.2, span.end).mean(slice(None)) for span in spans)
    return [_replay_run(player, model, span, end) for span, end in zip(spans, ends, strict=True)]


class _Player:
    """Finds the moments when the recorded node stepped, and feeds in what it had heard."""

    def __init__(self, bag: Bag, recording: Recording, supervisor: Supervisor) -> None:
        self.recording, self.supervisor = recording, supervisor
        self._handlers = pose_handlers(bag, supervisor.sources)
        people = recording.wiring.full_name(recording.wiring.parameters.node.people_topic)
        if people in topics_of(bag, PEOPLE_TYPES):
            self._handlers[people] = lambda data, now: supervisor.receive_people(
                bag.decode(people, data), now
            )
        for topic, kind, *_ in supervisor.obstacles.subscriptions:
            if (name := recording.wiring.full_name(topic)) in topics_of(bag, (kind,)):
                self._handlers[name] = partial(self._sense, topic, partial(bag.decode, name))
        self._period = 1 / supervisor.settings.rate
        self._sent = np.unique(np.concatenate([track.times for track in recording.commands]))
        # Every topic that the recording was timed by is read again, so that the times agree.
        self._messages = timed(bag, {*self._handlers, *recording.topics})
        self._waiting = next(self._messages, None)
        self._time, self._offset = 0.0, 0.0

    def until(self, end: float) -> Iterator[tuple[float, np.ndarray]]:
        """Each step's clock and recorded commands (objects, 3). The caller takes the step."""
        while (time := self._next_step()) < end:
            self._time = time
            while self._waiting and self._waiting[1] <= time:
                topic, elapsed, now, data, _ = self._waiting
                self._offset = now - elapsed
                if topic in self._handlers:
                    self._handlers[topic](data, now)
                self._waiting = next(self._messages, None)
            yield time + self._offset, self._recorded(time + self._period / 2)

    def _sense(self, topic: str, decode: Callable[[bytes], Any], data: bytes, now: float) -> None:
        self.supervisor.obstacles.receive(topic, decode(data), now)

    def _next_step(self) -> float:
        sent = self._sent[np.searchsorted(self._sent, self._time + self._period / 2) :]
        soon = len(sent) and sent[0] < self._time + 1.5 * self._period
        return float(sent[0]) if soon else self._time + self._period

    def _recorded(self, time: float) -> np.ndarray:
        commands = np.zeros((len(self.recording.commands), 3))
        for index, track in enumerate(self.recording.commands):
            last = np.searchsorted(track.times, time) - 1
            if last >= 0 and time - track.times[last] < COMMAND_TIMEOUT:
                commands[index] = track.values[last]
        return commands


def _replay_run(player: _Player, model: Model, span: Span, ended: np.ndarray) -> Replayed:
    supervisor, request = player.supervisor, player.recording.request_at(span.begin)
    model = model.adapted(request.adaptation(model.scene))
    # Left to itself the model would draw a label, and nothing could be compared.
    ended = np.where(np.isin(model.scene.names, request.absent)[:, None], np.nan, ended)
    label = (
        request.label or model.judge(ended, None, np.isin(model.scene.names, request.pinned)).label
    )
    supervisor.ask(label, request.absent, request.pinned, model.asked)
    now = 0.0
    for now, sent in player.until(span.begin):
        supervisor.step(now, sent)
    started, state, pairs = False, "", []
    for now, sent in player.until(span.end):
        if not started:
            try:
                started = bool(supervisor.start(now))
            except PpdError as error:
                state = f"would not start: {error}"
        asked = np.zeros_like(sent)
        for index, command in supervisor.step(now, sent).items():
            asked[index] = command
        pairs.append((sent, asked))
    apart = math.nan
    if started and supervisor.places is not None:
        state, places = str(supervisor.state), supervisor.places
        places = places[nearest_order(model.scene, ended, places)]
        apart = float(np.fmax.reduce(np.linalg.norm((places - ended)[:, :2], axis=1)))
    if supervisor.running:
        supervisor.stop(now)
    recorded, replayed = np.array(pairs).reshape(-1, 2, *ended.shape).swapaxes(0, 1)
    return Replayed(span.begin, len(pairs), label, state, *_differences(recorded, replayed), apart)


def _differences(recorded: np.ndarray, replayed: np.ndarray) -> tuple[float, float, float, float]:
    active = recorded.any(axis=-1) | replayed.any(axis=-1)
    old, new = recorded[active], replayed[active]
    speeds, others = np.linalg.norm(old[:, :2], axis=1), np.linalg.norm(new[:, :2], axis=1)
    alike = (old[:, :2] * new[:, :2]).sum(axis=1) > math.cos(ALIKE) * speeds * others
    return (
        math.sqrt(_mean(speeds**2)),
        math.sqrt(_mean(((old - new)[:, :2] ** 2).sum(axis=1))),
        math.sqrt(_mean((old - new)[:, 2] ** 2)),
        _mean(alike[np.maximum(speeds, others) > 2 * REST]),
    )


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan
