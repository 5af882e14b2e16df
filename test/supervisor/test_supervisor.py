"""The supervisor with the shipped dining model, in the simulated room. Shapely judges contact."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from stage import NOISELESS, Stage

from ppd_ros.errors import PpdError
from ppd_ros.model.file import load_model
from ppd_ros.scene.poses import difference
from ppd_ros.scene.tables import read_layouts
from ppd_ros.sensing.clocks import USUAL_LATENCY
from ppd_ros.sensing.source import Reading
from ppd_ros.simulation.faults import FAULT_KINDS, Fault
from ppd_ros.simulation.messes import messes
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.room_settings import RoomSettings
from ppd_ros.simulation.trials import Loop, play
from ppd_ros.simulation.walkers import RADIUS, Walker
from ppd_ros.supervisor.health import ERROR, OK, STALE
from ppd_ros.supervisor.supervisor import Supervisor


def test_it_is_silent_until_started_and_again_after_a_burst_of_zeros(model, mess):
    stage = Stage(model, mess)
    assert not stage.wait(1, lambda: stage.commands)
    assert stage.word == "ready"
    stage.start()
    assert stage.word == "tidying" and stage.moving()
    stage.ends("tidy")
    assert stage.commands == dict.fromkeys(range(7), (0, 0, 0))
    assert not stage.wait(0.5, stage.moving)
    assert not stage.wait(2, lambda: stage.commands)
    assert stage.word == "tidy" and not stage.room.commands.any()


def test_a_tidy_room_is_left_alone_and_is_no_longer_called_tidy_once_messed(model, layout, mess):
    stage = Stage(model, layout)
    stage.start(0)
    stage.ends("tidy")
    assert np.abs(stage.room.poses - layout).max() < 0.03
    stage.room.place(mess)
    assert stage.wait(1, lambda: stage.word == "ready")


def test_objects_may_be_put_anywhere_while_stopped(model, layout, mess):
    stage = Stage(model, mess)
    stage.start()
    stage.supervisor.stop(stage.room.time)
    assert not stage.wait(1.5, stage.moving)
    stage.room.place(messes(model.scene, layout[None], seed=2)[0])
    assert not stage.wait(1, lambda: stage.commands)
    assert stage.word == "stopped"
    stage.start()
    stage.ends("tidy")


def test_an_object_that_is_moved_while_out_of_sight_is_taken_from_where_it_is(model, mess):
    stage = Stage(model, mess, dead_man_timeout=0.5)
    stage.start()
    stage.room.faults.append(Fault("silence", 0, stage.room.time, 2.0))
    stage.room.place(mess + np.outer(np.arange(7) == 0, [0, 0, np.pi]))
    held = stage.supervisor.dead_man
    assert stage.wait(60, lambda: held(True, stage.room.time) or not stage.supervisor.running)
    stage.ends("tidy")


@pytest.mark.parametrize(("offset", "words"), [(-3.0, "3.0 s behind"), (3.0, "3.0 s ahead")])
def test_health_says_which_way_a_clock_is_off(model, layout, offset, words):
    supervisor = Supervisor(model.scene)
    for now in 100 + np.arange(30) * 0.05:
        supervisor.observe(0, Reading(now + offset - USUAL_LATENCY, *layout[0]), now)
        supervisor.step(now)
    assert f"its clock is {words}," in supervisor.health()[0].message


def test_start_names_the_object_that_is_not_seen(model, mess):
    stage = Stage(model, np.where(np.arange(7)[:, None] == 3, np.nan, mess))
    assert str(stage.supervisor.state) == "waiting chair_3: no pose has come"
    assert [h.level for h in stage.supervisor.health()] == [OK] * 3 + [STALE] + [OK] * 3
    with pytest.raises(PpdError, match="chair_3: no pose has come"):
        stage.start()
    stage.supervisor.ask(absent=["chair_3"])
    stage.start()
    assert 3 not in stage.commands
    stage.ends("tidy")


@pytest.mark.parametrize(("pose", "words"), [([9, 9, 0], "leaves the room"), (None, "overlaps")])
def test_poses_that_no_room_can_have_move_nothing(model, mess, pose, words):
    stage, wrong = Stage(model, mess), mess.copy()
    wrong[2] = pose or mess[0]
    stage.start(0)
    stage.room.faults.append(Fault("silence", 2, stage.room.time, 1.5))
    stage.wait(1.0)
    stage.room.place(np.where(np.arange(7)[:, None] == 2, wrong, stage.room.poses))
    assert not stage.wait(6, stage.moving)
    assert stage.word == "paused" and words in stage.supervisor.state.reason
    stage.supervisor.stop(stage.room.time)
    with pytest.raises(PpdError, match=f"cannot be right.*{words}"):
        stage.start()


def test_a_silent_people_topic_pauses_the_run(model, mess):
    stage = Stage(model, mess)
    stage.start()
    stage.supervisor.observe_people = lambda *_: None
    assert stage.wait(0.6, lambda: not stage.moving())
    assert str(stage.supervisor.state) == "paused people: the lists have stopped"


def test_robots_on_drifting_odometry_end_truly_within_the_tolerance(models, rooms):
    fleet = load_model(models / "fleet.safetensors")
    loose = replace(fleet.scene.types[0], position_tolerance=0.15, yaw_tolerance=0.26)
    fleet = fleet.with_scene(replace(fleet.scene, types=(loose,) * 16))
    layouts = read_layouts(rooms / "fleet" / "layouts.csv", fleet.scene).poses
    start = messes(fleet.scene, layouts[:1], seed=0)[0]
    stage = Stage(fleet, start, {"drift": 0.15}, source={"accuracy": 0.1})
    stage.supervisor.ask("grid")
    stage.start()
    stage.ends("tidy")
    assert "may be 10 cm off" in stage.supervisor.state.reason


@pytest.mark.parametrize("role", ["pinned", "absent"])
def test_an_object_that_stays_is_driven_around_even_if_said_to_be_absent(model, layout, role):
    start = layout.copy()
    start[1], start[2] = [5.5, 4.5, 0], [5.5, 0.5, 0]
    stage = Stage(model, start)
    stage.supervisor.ask(**{role: ["chair_1"]})
    stage.start()
    stage.ends("tidy", ignored=np.arange(7) == 1)
    assert (stage.room.poses[1] == start[1]).all()
    assert "chair_1: pinned" in stage.supervisor.state.reason


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"label": "disco"}, "disco"),
        ({"absent": ["stool"]}, "stool"),
        ({"absent": ["chair_1"], "pinned": ["chair_1"]}, "both"),
    ],
)
def test_a_bad_request_is_refused(model, request_, words):
    with pytest.raises(PpdError, match=words):
        Supervisor(model.scene, model).ask(**request_)


@pytest.mark.parametrize("kind", [kind for kind in FAULT_KINDS if kind != "held"])
def test_a_sensing_fault_stops_the_room_in_time_and_the_run_goes_on_after_it(model, mess, kind):
    stage = Stage(model, mess)
    victim = stage.start()
    stage.room.faults.append(Fault(kind, victim, stage.room.time, 3.0))
    stage.wait(0.35)
    assert stage.word == "paused" and model.scene.names[victim] in stage.supervisor.state.reason
    assert stage.supervisor.health()[victim].level == ERROR
    assert not stage.room.commands.any()
    assert not stage.wait(2.6, stage.moving)
    stage.ends("tidy")


def test_a_fault_that_lasts_ends_the_run(model, mess):
    stage = Stage(model, mess, longest_pause=2.0)
    stage.room.faults.append(Fault("silence", stage.start(), stage.room.time, 4.0))
    stage.ends("stopped")
    assert not stage.wait(4, stage.moving)


@pytest.mark.parametrize("room", [{}, NOISELESS], ids=["noisy", "noiseless"])
def test_a_held_base_is_named_and_waited_for(model, mess, room):
    stage = Stage(model, mess, room)
    victim = stage.start()
    stage.room.faults.append(Fault("held", victim, stage.room.time, 3.0))
    assert stage.wait(1.5, lambda: model.scene.names[victim] in stage.supervisor.state.reason)
    stage.ends("tidy")


@pytest.mark.parametrize("room", [{}, NOISELESS], ids=["noisy", "noiseless"])
def test_a_dead_base_is_given_up_and_the_room_is_not_called_tidy(model, layout, room):
    start = layout.copy()
    start[1] = [5.5, 4.5, 0]
    stage = Stage(model, start, room, patience=3.0)
    victim = stage.start(1.0)
    stage.room.faults.append(Fault("held", victim, stage.room.time))
    stage.ends("blocked")
    assert f"{model.scene.names[victim]}: given up" in stage.supervisor.state.reason


def test_a_base_that_drives_the_wrong_way_ends_the_run(model, layout):
    start = layout.copy()
    start[1] = [5.2, 4.2, 0]
    stage = Stage(model, start)
    send = stage.room.send
    stage.room.send = lambda index, c: send(index, np.negative(c) if index == 1 else c)
    stage.start()
    stage.ends("blocked")
    assert np.linalg.norm(stage.room.poses[1, :2] - start[1, :2]) < 0.025
    assert "chair_1: it drives 1" in stage.supervisor.state.reason


def test_the_emergency_stop_latches_until_released_and_started_again(model, mess):
    stage = Stage(model, mess)
    stage.start()
    supervisor, room = stage.supervisor, stage.room
    supervisor.emergency_stop(True, room.time)
    assert supervisor.step(room.time) == dict.fromkeys(range(7), (0, 0, 0))
    assert not stage.wait(2, stage.moving)
    with pytest.raises(PpdError, match="emergency stop is engaged"):
        stage.start()
    supervisor.emergency_stop(False, room.time)
    assert not stage.wait(1, stage.moving) and stage.word == "stopped"
    stage.start()
    assert stage.moving()


@pytest.mark.parametrize(("let_go", "within"), [(True, 0.05), (False, 0.4)])
def test_things_move_only_while_the_dead_man_is_held(model, mess, let_go, within):
    stage = Stage(model, mess, dead_man_timeout=0.3)
    stage.start(0)
    assert not stage.wait(1, stage.moving) and stage.word == "paused"
    stage.wait(1, lambda: stage.supervisor.dead_man(True, stage.room.time))
    assert stage.moving()
    if let_go:
        stage.supervisor.dead_man(False, stage.room.time)
    assert stage.wait(within, lambda: not stage.moving())


def test_a_dry_run_shows_the_way_and_commands_nothing(model, mess):
    stage = Stage(model, mess, dry_run=True)
    stage.start(0)
    assert not stage.wait(1, lambda: stage.commands)
    assert model.judge(stage.supervisor.places).tidy and len(stage.supervisor.routes()) == 7
    stage.supervisor.stop(stage.room.time)
    assert not stage.wait(1, lambda: stage.commands)


def test_bases_stand_while_someone_is_near_and_go_on_afterwards(model, mess):
    stage = Stage(model, mess, walkers=[Walker((-3.0, 2.0), (9.0, 3.0), 1.0, 1.0)])
    stage.start(0)
    closing = []
    while stage.room.time < 14:
        before = stage.room.poses
        stage.tick()
        if np.isfinite(at := stage.room.crowd.positions[0]).all():
            for kind, *poses in zip(model.scene.types, before, stage.room.poses, strict=True):
                was, now = (kind.footprint.outline(p).distance(shapely.Point(at)) for p in poses)
                if now - RADIUS < 0.3:
                    closing.append((was - now) * 20)
    assert closing and max(closing) < 0.05
    stage.ends("tidy")


def test_a_people_detector_that_cannot_be_understood_pauses_the_run(model, mess):
    stage = Stage(model, mess)
    stage.start()
    header = SimpleNamespace(frame_id="laser", stamp=SimpleNamespace(sec=0, nanosec=0))
    person = SimpleNamespace(position=SimpleNamespace(x=1.0, y=1.0, z=0.0))
    message, supervisor = SimpleNamespace(header=header, poses=[person]), stage.supervisor
    supervisor.observe_people = lambda *_: supervisor.receive_people(message, stage.room.time)
    assert stage.wait(0.7, lambda: not stage.moving())
    assert "people: no transform joins frame 'laser'" in supervisor.state.reason


@pytest.mark.parametrize(
    "coarse", [{"room": {"position_noise": 0.07}}, {"source": {"accuracy": 0.1}}], ids=str
)
def test_it_says_so_when_sensing_cannot_meet_the_tolerance(model, mess, coarse):
    stage = Stage(model, mess, **coarse)
    stage.wait(2)
    with pytest.raises(PpdError, match="sensing cannot meet the tolerance.*is 5 cm"):
        stage.start()


def test_bases_with_a_dead_band_arrive(model, mess):
    band = {"least_speed": 0.08, "least_turn_rate": 0.15}
    stage = Stage(model, mess, band, least_speed=0.09, least_turn_rate=0.17)
    stage.start()
    stage.ends("tidy")


def test_late_steps_and_bunched_messages_do_not_fail_a_run(model, mess):
    stage, rng = Stage(model, mess), np.random.default_rng(0)
    stage.start(0)
    room = stage.room
    advance = room.advance

    def stalling(until):
        """One step in twenty comes up to 0.2 s late, and what was published meanwhile with it."""
        late = advance(until + rng.uniform(0, 0.2) * (rng.random() < 0.05))
        return late if rng.random() < 0.9 else []

    room.advance = stalling
    stage.ends("tidy")


def test_one_supervisor_plays_room_after_room_although_time_jumps_back(model, layout):
    supervisor = Supervisor(model.scene, model)
    for seed, start in enumerate(messes(model.scene, np.stack([layout] * 2), seed=3)):
        trial = play(supervisor, SimulatedRoom(model.scene, start, RoomSettings(seed=seed)))
        assert trial.state.word == "tidy" and model.judge(trial.run.poses[-1]).tidy
        assert (trial.run.poses[0] == start).all()


class TestCapture:
    @pytest.fixture
    def loop(self, model, layout):
        room = SimulatedRoom(model.scene, layout, RoomSettings(position_noise=0.004))
        loop = Loop(Supervisor(model.scene), room)
        loop.wait(1.5)
        return loop

    def test_it_needs_no_model_and_averages_the_noise(self, loop, model, layout, tmp_path):
        loop.supervisor.capture(loop.room.time, tmp_path / "layouts.csv", "dinner")
        captured = read_layouts(tmp_path / "layouts.csv", model.scene)
        assert captured.labels == ("dinner",)
        assert np.std(difference(captured.poses[0], layout)[:, :2]) < 0.002
        with pytest.raises(PpdError, match="only captures"):
            loop.supervisor.start(loop.room.time)

    def refused(self, loop, path, words):
        for _ in range(30):  # however fast it is asked again
            with pytest.raises(PpdError, match=words):
                loop.supervisor.capture(loop.room.time, path / "layouts.csv", "")
        assert not list(path.iterdir())

    def test_a_moving_room_is_refused(self, loop, tmp_path):
        loop.room.send(2, (-0.2, 0, 0))
        loop.wait(0.5)
        self.refused(loop, tmp_path, "chair_2: it is moving")

    def test_a_half_seen_room_is_refused(self, loop, tmp_path):
        loop.room.faults.append(Fault("frozen", 2, loop.room.time))
        loop.wait(0.3)
        self.refused(loop, tmp_path, "chair_2: its pose is frozen")

    def test_an_overlapping_room_is_refused(self, loop, layout, tmp_path):
        loop.room.place(layout[[0, 0, 2, 3, 4, 5, 6]])
        loop.wait(1)
        self.refused(loop, tmp_path, "overlaps")
