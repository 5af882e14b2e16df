"""Poses that are late, misnamed or false, and a node that stalls: never a contact."""

import re

import numpy as np
import pytest
from stage import NOISELESS, Stage

from ppd_ros.errors import PpdError
from ppd_ros.model.file import load_model
from ppd_ros.safety.shaping import capped
from ppd_ros.scene.poses import difference
from ppd_ros.simulation.faults import Fault
from ppd_ros.simulation.messes import messes
from ppd_ros.simulation.trials import Stall
from ppd_ros.supervisor.settings import SupervisorSettings

LATE = {"pose_delay": 0.4}
BURSTS = {"burst_period": 0.2}


def travel(stage):
    """The furthest [m] that any object has been from where it began."""
    return np.linalg.norm((np.array(stage.path) - stage.path[0])[..., :2], axis=-1).max()


@pytest.mark.parametrize(
    "room",
    [
        LATE,
        {"stamp_error": -0.4},
        LATE | {"stamp_error": 0.4},
        LATE | {"stamp_error": -9.0},
        BURSTS,
    ],
    ids=["late", "clock behind", "late and restamped", "late and clock behind", "bursts"],
)
def test_the_true_delay_is_measured_whatever_the_stamps_say(model, mess, room):
    stage = Stage(model, mess, room)
    stage.wait(1)
    stage.start()
    stage.ends("tidy")
    true = stage.room.settings.command_delay + stage.room.settings.pose_delay
    measured = [float(each.values["command to pose [s]"]) for each in stage.supervisor.health()]
    assert measured == pytest.approx([true] * 7, abs=0.07)


@pytest.mark.parametrize("room", [{}, BURSTS, NOISELESS], ids=["usual", "bursts", "noiseless"])
@pytest.mark.parametrize("kind", ["shifted", "swapped"])
def test_a_jump_that_lasts_ends_the_run_and_going_on_takes_a_start(model, mess, kind, room):
    stage = Stage(model, mess, room)
    victim = stage.start()
    stage.room.faults.append(Fault(kind, victim, stage.room.time, other=victim % 6 + 1))
    stage.wait(0.55)
    assert not stage.wait(5, stage.moving)
    assert stage.word == "blocked"
    assert f"{model.scene.names[victim]}: its pose has jumped" in stage.supervisor.state.reason
    stage.room.faults.clear()
    assert not stage.wait(1.5, stage.moving)
    stage.start()
    stage.ends("tidy")


@pytest.mark.parametrize("room", [{}, LATE, NOISELESS], ids=["usual", "late", "noiseless"])
def test_crossed_names_are_found_within_two_centimetres(model, mess, room):
    stage = Stage(model, mess, room, faults=[Fault("swapped", 2, 0.0, other=5)])
    stage.start()
    stage.ends("blocked")
    found = "chair_2: its commands move chair_5|chair_5: its commands move chair_2"
    assert re.search(found, stage.supervisor.state.reason)
    assert np.linalg.norm((stage.room.poses - mess)[[2, 5], :2], axis=1).max() < 0.022


def crossed_under_way(models):
    fleet = load_model(models / "fleet.safetensors")
    start = messes(fleet.scene, fleet.example[None], seed=0)[0]
    stage = Stage(fleet, start)
    stage.start(1.5)
    # Two robots at the same velocity swap their commands, which no pose shows at first.
    velocities = stage.room.velocities
    apart = np.linalg.norm(velocities[:, None] - velocities, axis=-1) + np.eye(16)
    one, other = divmod(int((apart + (velocities[:, 0] < 0.15)).argmin()), 16)
    send, names = stage.room.send, {one: other, other: one}
    stage.room.send = lambda index, command: send(names.get(index, index), command)
    return stage, names


def test_bases_that_seem_crossed_only_for_a_moment_go_on(models):
    stage, names = crossed_under_way(models)
    assert stage.wait(10, lambda: stage.word != "tidying")
    names.clear()
    stage.ends("tidy")


def test_crossed_bases_that_are_told_the_same_are_found_when_their_commands_part(models):
    stage, names = crossed_under_way(models)
    stage.ends("blocked")
    named = re.match(r"robot_(\d+): its commands move robot_(\d+)", stage.supervisor.state.reason)
    assert {int(number) - 1 for number in named.groups()} == set(names)


def test_crossed_bases_that_passed_probation_together_wait_when_their_commands_part(model, mess):
    stage = Stage(model, mess, LATE, faults=[Fault("swapped", 2, 0.0, other=5)])
    supervisor, room, tracker = stage.supervisor, stage.room, stage.supervisor.tracker
    step, wanted = supervisor.step, np.zeros((7, 3))

    def obeying_caps(now):
        commands = capped(wanted, tracker.caps)
        step(now, commands)
        return dict(enumerate(commands.tolist()))

    supervisor.step, wanted[[2, 5], 0] = obeying_caps, 0.4
    assert stage.wait(6, lambda: tracker.probation.passed[[2, 5]].all())
    before, wanted[5] = room.poses, 0.0
    assert stage.wait(3, lambda: tracker.following.astray[[2, 5]].all())
    wanted[:] = 0.0
    stage.wait(1)
    assert np.linalg.norm((room.poses - before)[:, :2], axis=1).max() < 0.15


def with_turned_marker(model, mess, heading):
    stage = Stage(model, mess)
    accept = stage.supervisor.sources.accept

    def turned(index, sensed, now):
        marker = type(sensed.pose).from_planar(0.0, 0.0, heading * (index == 3))
        accept(index, sensed._replace(pose=sensed.pose.compose(marker)), now)

    stage.supervisor.sources.accept = turned
    stage.wait(1.5)
    stage.start()
    stage.ends("blocked")
    return stage


def test_a_marker_that_is_a_little_askew_ends_the_run_too(model, mess):
    reason = with_turned_marker(model, mess, 0.4).supervisor.state.reason
    assert reason.startswith("chair_3") and "heading" in reason


@pytest.mark.parametrize("heading", [np.pi, np.pi / 2, -1.0])
def test_a_turned_marker_is_found_and_the_advice_mends_it(model, mess, heading):
    stage = with_turned_marker(model, mess, heading)
    (advice,) = re.findall(r"^chair_3: .* add (\S+) to the heading", stage.supervisor.state.reason)
    assert np.cos(float(advice) - heading) > np.cos(0.25)
    assert np.linalg.norm(stage.room.poses[3, :2] - mess[3, :2]) < 0.022


def test_probation_is_short_and_comes_again_only_for_what_was_moved_or_lost(model, mess):
    stage = Stage(model, mess)
    probation = stage.supervisor.tracker.probation
    stage.start(0.6)
    assert probation.passed.all()
    stage.supervisor.stop(stage.room.time)
    stage.wait(1.5)
    stage.room.place(stage.room.poses + np.outer(np.arange(7) == 1, [0, 0, 1.0]))
    stage.room.faults.append(Fault("silence", 2, stage.room.time, 1.5))
    stage.room.faults.append(Fault("silence", 3, stage.room.time, 0.5))
    stage.wait(60)
    assert np.flatnonzero(~probation.passed.all(axis=1)).tolist() == [1, 2]


def test_a_base_that_is_never_told_to_move_is_not_given_up(model, layout):
    stage = Stage(model, layout, patience=1.0, dead_man_timeout=0.3)
    stage.start(20)
    assert not any(each.level for each in stage.supervisor.health()) and travel(stage) == 0
    assert (stage.supervisor.tracker.probation.caps > 0).all()


def test_a_base_that_needs_a_longer_push_gets_one(model, mess):
    stage = Stage(model, mess)
    stage.room.faults.append(Fault("held", 2, stage.room.time, 1.0))
    stage.start()
    assert "chair_2: it does not move" in stage.supervisor.state.reason
    stage.ends("tidy")


def test_a_source_without_noise_that_coasts_pauses_the_run(model, mess):
    stage = Stage(model, mess, NOISELESS)
    victim = stage.start()
    stage.room.faults.append(Fault("coasting", victim, stage.room.time, 4.0))
    errors = []
    for _ in range(80):
        stage.tick()
        errors.append(np.abs(difference(stage.supervisor.poses, stage.room.poses)[victim, :2]))
    assert "runs on" in stage.supervisor.state.reason and np.max(errors) < 0.15
    stage.ends("tidy")


@pytest.mark.parametrize("duration", [0.35, 0.5])
def test_the_watchdog_stops_a_stalled_node_within_what_the_shield_allows(model, mess, duration):
    stage = Stage(model, mess)
    settings, room = stage.supervisor.settings, stage.room
    stage.start()
    stage.stalls += [Stall(room.time + 0.01 + 1.5 * count, duration) for count in range(4)]
    stage.wait(1 / settings.rate + settings.delay_error + room.settings.command_delay + 0.05)
    assert not room.commands.any()
    assert stage.wait(duration, lambda: "the node has stalled" in stage.supervisor.state.reason)
    stage.ends("tidy")


def test_bases_with_watchdogs_of_their_own_ride_out_a_link_that_keeps_dropping(model, mess):
    stage = Stage(model, mess, {"command_timeout": SupervisorSettings().watchdog_timeout})
    stage.start(0.0)
    for lost in (0.1, 0.6, 0.2, 0.4, 0.15, 0.3):
        stage.wait(0.9)
        assert "does not move" not in stage.supervisor.state.reason
        stage.room.linked = False
        stage.wait(lost)
        stage.room.linked = True
    stage.ends("tidy")


def test_a_base_that_drove_on_while_its_link_was_down_has_not_jumped(model, mess):
    stage = Stage(model, mess)
    stage.start(0.7)
    stage.room.linked, before = False, stage.room.poses
    stage.wait(0.8)
    stage.room.linked = True
    assert np.linalg.norm((stage.room.poses - before)[:, :2], axis=1).max() > 0.2
    stage.ends("tidy")


def test_it_plans_again_only_once_every_base_stands(model, mess, monkeypatch):
    stage = Stage(model, mess, patience=1.0)
    stage.room.faults.append(Fault("held", stage.start(1.0), stage.room.time))
    controller, speeds = stage.supervisor.controller, []
    plan = controller.start

    def spy(*arguments, **options):
        speeds.append(np.abs(stage.room.velocities).max())
        plan(*arguments, **options)

    monkeypatch.setattr(controller, "start", spy)
    assert stage.wait(10, lambda: speeds)
    assert speeds[0] < 0.03 and np.abs(np.diff(stage.path[-20:], axis=0)).max() > 0.005


def test_it_is_not_ready_while_something_moves(model, mess):
    stage = Stage(model, mess)
    stage.room.send(2, (0.05, 0.0, 0.0))
    stage.wait(0.8)
    assert not stage.wait(1, lambda: stage.word != "waiting")
    with pytest.raises(PpdError, match="chair_2: it is moving"):
        stage.start()
    stage.room.send(2, (0.0, 0.0, 0.0))
    assert stage.wait(2, lambda: stage.word == "ready")


def test_nothing_moves_without_a_watchdog(model, mess):
    stage = Stage(model, mess)
    stage.start()
    stage.supervisor.unguarded("the watchdog is starting")
    assert not stage.wait(1.5, stage.moving) and stage.word == "paused"
    stage.supervisor.stop(stage.room.time)
    with pytest.raises(PpdError, match="watchdog"):
        stage.start()
