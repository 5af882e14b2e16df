"""When a room's steering is tuned, and how many runs check it."""

import numpy as np
import pytest
from small_rooms import kind, scene_of

from ppd_ros.control.progress import Effort
from ppd_ros.scene.scene import Layouts
from ppd_ros.scene.tables import Run
from ppd_ros.simulation.runs import Outcome
from ppd_ros.training import teaching
from ppd_ros.training.checks import Check

ALONE = Effort(steps=10)
STALLED = Effort(steps=10, following_steps=5, timetables=1)
TIMETABLED = Effort(steps=10, planning_steps=2, following_steps=8, timetables=1)


@pytest.fixture
def teach(monkeypatch, models):
    """Each check finds the next of `checks`, run by run. Gives the updates and the closing runs."""

    def taught(*checks, tune=False):
        script = iter(checks)

        def check(model, starts, options, until):
            efforts = np.resize(next(script), len(starts))
            run = Run(np.ones(1), starts[:1])
            outcomes = [Outcome(run, True, "", "", each) for each in efforts]
            return Check(outcomes, len(efforts), sum(not each.timetables for each in efforts))

        monkeypatch.setattr(teaching, "check", check)
        monkeypatch.setattr(teaching, "ROUND", 1)
        layouts = Layouts(("0",), ("",), np.array([[[2.0, 2.0, 0.0]]]))
        lesson = teaching.Teaching(scene_of(kind("disc", 0.2)), layouts)
        model = lesson.default_recipe(models / "steering.safetensors", tune)
        runs = len(lesson.closing_check(model).outcomes)
        assert next(script, None) is None
        return len(lesson.curves.get("steering loss", [])), runs

    return taught


def test_steering_that_passes_is_checked_once_and_tuned_only_on_request(teach):
    assert teach(ALONE, ALONE) == (0, 100)
    assert teach(ALONE, ALONE, ALONE, ALONE, tune=True) == (1, 100)


def test_a_room_of_timetables_is_checked_briefly_and_never_tuned(teach):
    assert teach(TIMETABLED, TIMETABLED, tune=True) == (0, 5)


def test_steering_that_stalls_is_tuned_for_as_long_as_that_helps(teach):
    poor, better = [ALONE, STALLED], [ALONE] * 9 + [STALLED]
    assert teach(poor, poor, poor, poor) == (1, 10)
    assert teach(poor, poor, poor, better, ALONE, ALONE, ALONE) == (2, 100)
