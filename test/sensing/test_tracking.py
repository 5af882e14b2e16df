"""The tracker, against a simulated room that is driven by random commands."""

import dataclasses

import numpy as np
import pytest

from ppd_ros.scene.poses import difference, transform
from ppd_ros.scene.scene import Response
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.sensing.filtering import Motion
from ppd_ros.sensing.following import NOBODY, Following
from ppd_ros.sensing.messages import StampedPose
from ppd_ros.sensing.rigid import Rigid
from ppd_ros.sensing.source_settings import SourceSettings
from ppd_ros.sensing.sources import Sources
from ppd_ros.sensing.tracking import Tracker
from ppd_ros.simulation.faults import FAULT_KINDS, Fault
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.room_settings import RoomSettings

PERIOD, CHAIR = 0.05, 2
NOISELESS = {"position_noise": 0.0, "yaw_noise": 0.0}
CORNERS = 0.225 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])


class Rig:
    def __init__(self, scene, quiet=False, accuracy=0.0, **settings):
        count = len(scene.names)
        self.rng = np.random.default_rng(0)
        self.room = SimulatedRoom(
            scene, self.rng.uniform(1, 3, (count, 3)), RoomSettings(**settings)
        )
        self.tracker = Tracker(
            scene, [quiet] * count, period=PERIOD, timeout=0.15, gain_error=0.12, delay_error=0.1
        )
        self.following = self.tracker.following
        self.sources = Sources(
            scene,
            [SourceSettings(accuracy=accuracy)] * count,
            lambda index, reading, now: self.tracker.feeds[index].hear(reading, now),
        )
        self.commands = np.zeros((count, 3))
        self.stamp = lambda time: time + 100.0
        self.wiring = np.eye(3)
        self.muted = self.running = False
        self.lost_steps = self.disobedient_steps = 0

    def tick(self):
        room = self.room
        for stamp, poses, *_ in room.advance(room.time + PERIOD):
            for index, pose in {} if self.muted else poses.items():
                sensed = StampedPose(self.stamp(stamp), "map", pose)
                self.sources.accept(index, sensed, 100.0 + room.arrival(stamp))
        self.tracker.update(100.0 + room.time, self.running)
        self.tracker.sent(self.commands.copy())
        for index, command in enumerate(self.commands):
            room.send(index, self.wiring @ command)
        self.lost_steps += self.running and not self.tracker.sound.all()
        self.disobedient_steps += (self.following.stalled | self.following.astray).any()

    def wait(self, seconds, until=lambda: False):
        """The time until something holds, or None."""
        for step in range(round(seconds / PERIOD)):
            self.tick()
            if until():
                return (step + 1) * PERIOD
        return None

    def begin(self, speed=0.0):
        self.wait(1.0)
        assert self.wait(9.0, lambda: self.tracker.sound.all())
        self.wait(0.45)
        self.running, self.commands[CHAIR, 0] = True, speed
        self.wait(1.0)
        return self

    def wander(self, seconds):
        """The chairs' corner errors at the moment a command acts, and the stated uncertainties."""
        predicted, stated, true = [], [], []
        for step in range(round(seconds / PERIOD)):
            if step % 30 == 0:
                wanted = self.rng.normal(size=self.commands.shape) * [0.4, 0.4, 0.6]
                self.commands = self.tracker.reckoning.drives.limit(wanted)
            self.tick()
            predicted.append(self.tracker.poses[1:])
            stated.append(self.tracker.uncertainty[1:])
            true.append(self.room.poses[1:])
        early, late = (np.array(p)[..., None, :] for p in (predicted[:-1], true[1:]))
        errors = np.linalg.norm(transform(early, CORNERS) - transform(late, CORNERS), axis=-1)
        return errors.max(axis=-1), np.array(stated[:-1])

    def lost(self):
        return not self.tracker.sound[CHAIR]

    def error(self):
        return np.abs(difference(self.tracker.poses, self.room.poses)[CHAIR]).max()


@pytest.fixture(scope="module")
def scene(rooms):
    dining = read_scene(rooms / "dining" / "scene.yaml")
    return dataclasses.replace(dining, responses=(Response(delay=0.06, lag=0.08),) * 7)


def test_the_uncertainty_covers_the_error_and_is_about_a_centimetre(scene):
    rig = Rig(scene).begin()
    assert rig.tracker.uncertainty[1:].max() < 0.008
    errors, stated = rig.wander(20)
    assert (errors <= stated).mean() > 0.995
    assert (errors - stated).max() < 0.005
    assert np.median(stated) < 0.018


def test_the_uncertainty_grows_with_the_noise(scene):
    errors, stated = Rig(scene, position_noise=0.015, yaw_noise=0.03).begin().wander(10)
    assert (errors <= stated).mean() > 0.995
    assert np.median(stated) > 0.03


@pytest.mark.parametrize(
    "settings",
    [
        NOISELESS,
        {**NOISELESS, "command_delay": 0.15},
        {"command_delay": 0.15, "pose_delay": 0.15},
        {"command_delay": 0.0, "motor_lag": 0.0, "pose_delay": 0.0},
        {"pose_rate": 5.0},
        {**NOISELESS, "pose_rate": 5.0},
        {**NOISELESS, "pose_rate": 2.0},
        {"pose_rate": 200.0},
        {"pose_delay": 0.4},
        {"burst_period": 0.2},
        {"drift": 0.2, "accuracy": 0.1},
    ],
    ids=str,
)
def test_sound_sources_and_bases_raise_no_alarm(scene, settings):
    rig = Rig(scene, **settings).begin()
    rig.wander(8)
    rig.commands[:] = 0
    rig.wait(3)
    assert (rig.lost_steps, rig.disobedient_steps) == (0, 0)


@pytest.mark.parametrize("kind", [kind for kind in FAULT_KINDS if kind != "held"])
def test_a_fault_is_seen_within_a_quarter_second_and_is_over_when_it_ends(scene, kind):
    rig = Rig(scene).begin(speed=0.1)
    rig.room.faults.append(Fault(kind, CHAIR, rig.room.time, 3.0))
    assert rig.wait(0.25, rig.lost)
    rig.commands[:] = 0
    assert rig.wait(2.7, lambda: not rig.lost()) is None
    assert rig.tracker.sound.sum() == (5 if kind == "swapped" else 6)
    assert rig.error() < 0.02, "the false poses must not have been let in"
    assert rig.wait(0.5, lambda: not rig.lost())


def test_a_slow_source_is_not_trusted_before_its_noise_can_give_a_fault_away(scene):
    rig = Rig(scene, pose_rate=10.0)
    assert rig.wait(4.5, lambda: not rig.lost())
    rig.running, rig.commands[CHAIR, 0] = True, 0.3
    rig.room.faults.append(Fault("coasting", CHAIR, rig.room.time + 1.0))
    assert rig.wait(1.6, rig.lost) > 1.0


def test_only_a_source_of_stated_accuracy_may_correct_itself(scene):
    rig = Rig(scene, drift=0.2).begin(speed=0.4)
    assert rig.wait(3, rig.lost)
    assert rig.tracker.problem(CHAIR) == "its pose has jumped"


@pytest.mark.parametrize("turn", [0.0, 0.5])
def test_a_noiseless_source_that_coasts_is_not_followed(scene, turn):
    rig = Rig(scene, **NOISELESS).begin(speed=0.3)
    rig.commands[CHAIR, 2] = turn
    rig.wait(0.2)
    rig.room.faults.append(Fault("coasting", CHAIR, rig.room.time, 3.0))
    rig.wait(0.1)
    rig.commands[:] = 0
    assert rig.wait(0.7, rig.lost)
    assert rig.wait(2, lambda: not rig.lost() or rig.error() > 0.03) is None
    assert "runs on" in rig.tracker.problem(CHAIR)
    assert rig.wait(1, lambda: not rig.lost())


def test_a_noisy_source_that_freezes_at_rest_is_lost(scene):
    rig = Rig(scene).begin()
    rig.room.faults.append(Fault("frozen", CHAIR, rig.room.time))
    assert rig.wait(0.25, rig.lost)
    assert rig.tracker.problem(CHAIR) == "its pose is frozen"


def test_a_noiseless_source_that_freezes_is_lost_and_then_doubted(scene):
    rig = Rig(scene, **NOISELESS).begin(speed=0.3)
    rig.room.faults.append(Fault("frozen", CHAIR, rig.room.time))
    assert rig.wait(0.3, rig.lost)
    rig.commands[:] = 0
    assert rig.wait(6, lambda: not rig.lost()) > 4.5
    rig.tick()
    assert 0.05 < rig.error() < rig.tracker.uncertainty[CHAIR]


def test_a_flip_for_one_frame_is_ignored(scene):
    rig = Rig(scene).begin(speed=0.3)
    for _ in range(10):
        rig.room.faults.append(Fault("flip", CHAIR, rig.room.time, 0.04))
        assert rig.wait(0.3, lambda: rig.lost() or rig.error() > 0.04) is None


@pytest.mark.parametrize("settings", [{}, NOISELESS], ids=str)
@pytest.mark.parametrize(("running", "earliest", "latest"), [(False, 0, 0.6), (True, 3.5, 4.5)])
def test_an_object_that_is_put_elsewhere_is_found_there(scene, settings, running, earliest, latest):
    rig = Rig(scene, **settings).begin()
    rig.running = running
    rig.room.place(rig.room.poses + [1.0, -1.0, 2.0])
    assert earliest < rig.wait(5, lambda: rig.error() < 0.02 and not rig.lost()) < latest


def test_silence_is_sound_only_from_a_quiet_source_at_rest(scene):
    rig = Rig(scene, quiet=True).begin()
    rig.muted = True
    assert rig.wait(10, rig.lost) is None
    rig.commands[CHAIR, 0] = 0.3
    assert rig.wait(0.6, rig.lost)
    rig.commands[:] = 0
    assert rig.wait(10, lambda: not rig.lost()) is None, "it may have moved unseen"
    rig.muted = False
    assert rig.wait(0.3, lambda: not rig.lost())


@pytest.mark.parametrize(
    "stamp",
    [
        lambda time: time + 97.0,
        lambda time: time + 101.0,
        lambda time: time + 1e-3,
        lambda time: 0.0,
        lambda time: time + 100.0 - 50.0 * (time > 4),
        lambda time: time + 100.0 + 50.0 * (time > 4),
    ],
    ids=["behind", "ahead", "simulated", "unstamped", "set back", "set forward"],
)
def test_the_publishers_clock_may_be_anything(scene, stamp):
    rig = Rig(scene)
    rig.stamp = stamp
    errors, _ = rig.begin().wander(5)
    assert rig.lost_steps == 0
    assert errors.max() < 0.025


@pytest.mark.parametrize(
    ("stamp", "problem"),
    [
        (lambda time: 100.0 + min(time, 3.0), "its stamp does not advance"),
        (lambda time: 100.0 + min(time, 1.5 + time / 2), "its poses come late"),
    ],
)
def test_old_poses_stay_unsound_however_steadily_they_come(scene, stamp, problem):
    rig = Rig(scene)
    rig.stamp = stamp
    rig.begin().wait(1.5)
    assert rig.wait(10, lambda: not rig.lost()) is None
    assert problem in rig.tracker.problem(CHAIR)


@pytest.mark.parametrize(("speed", "within"), [(0.4, 1.0), (0.04, 8.0)])
def test_a_held_base_is_stalled_and_not_lost(scene, speed, within):
    rig = Rig(scene).begin(speed)
    rig.room.faults.append(Fault("held", CHAIR, rig.room.time))
    assert rig.wait(within, lambda: rig.following.stalled[CHAIR])
    assert rig.lost_steps == 0 and not rig.following.astray.any()


@pytest.mark.parametrize("axes", [[[-1, 0], [0, 1]], [[0, 1], [1, 0]]], ids=["reversed", "swapped"])
def test_a_wrong_axis_is_seen_within_a_hand_of_travel(scene, axes):
    rig = Rig(scene).begin()
    start, rig.wiring[:2, :2], rig.commands[CHAIR, 0] = rig.room.poses[CHAIR], axes, 0.3
    assert rig.wait(2, lambda: rig.following.astray[CHAIR])
    assert np.linalg.norm(rig.room.poses[CHAIR] - start) < 0.16


@pytest.mark.parametrize("stall", [0.1, 0.2, 0.5])
def test_a_publisher_that_stalls_and_stamps_an_old_pose_leaves_a_margin_that_fades(scene, stall):
    rig = Rig(scene).begin(speed=0.5)
    old, rig.muted = rig.room.poses[CHAIR], True
    rig.wait(stall)
    now = 100.0 + rig.room.time
    rig.sources.accept(CHAIR, StampedPose(now - 0.03, "map", Rigid.from_planar(*old)), now)
    rig.tick()
    rig.muted = False
    rig.wait(1.5)
    assert not rig.lost() and rig.disobedient_steps == 0
    assert rig.tracker.uncertainty[CHAIR] > 0.5 * (stall - 0.2)
    assert rig.wait(40, lambda: rig.tracker.uncertainty[CHAIR] < 0.025)


def test_a_late_step_widens_the_margin_of_what_moves_for_a_while(scene):
    rig = Rig(scene).begin(speed=0.4)
    usual = rig.tracker.uncertainty
    rig.room.advance(rig.room.time + 0.3)
    rig.wait(1)
    assert rig.tracker.uncertainty[CHAIR] > usual[CHAIR] + 0.4 * 0.2
    assert rig.tracker.uncertainty[CHAIR + 1] < 0.01
    assert rig.wait(40, lambda: rig.tracker.uncertainty[CHAIR] < usual[CHAIR] + 0.01)


@pytest.mark.parametrize(("told", "found"), [(0.0, 2), (0.03, NOBODY)])
def test_only_an_object_that_moved_unasked_can_have_obeyed_anothers_commands(scene, told, found):
    following, (asked, moved) = Following(scene, 0.12, 0.1), np.zeros((2, len(scene.names), 3))
    asked[1, 0], asked[2, 0], moved[2, 0] = 0.014, told, 0.014
    everyone = np.ones(len(asked), bool)
    following.note(Motion(*np.zeros((2, len(asked))), asked, moved, moved, ~everyone, ~everyone))
    assert following.obeying(1, everyone) == found


def test_averaging_beats_the_noise_and_notices_a_creep(scene):
    rig = Rig(scene, position_noise=0.004).begin()
    poses, moving = rig.tracker.average()
    assert not moving.any()
    assert np.std(difference(poses, rig.room.poses)[:, :2]) < 0.002
    rig.commands[CHAIR, 0] = 0.06
    rig.wait(1)
    assert np.flatnonzero(rig.tracker.average()[1]).tolist() == [CHAIR]


def test_a_base_that_dithers_does_not_make_an_exact_source_pass_for_a_noisy_one(scene):
    rig = Rig(scene, pose_delay=0.12, pose_rate=10.0, **NOISELESS)
    rig.wait(1.0)
    for step in range(200):
        rig.commands[CHAIR, 0] = 0.1 * [1, 0, -1, 0][step % 4]
        rig.tick()
    rig.wait(3.0)
    assert not rig.tracker.feeds[CHAIR].noisy and rig.tracker.sound.all()
