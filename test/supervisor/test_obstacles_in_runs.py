"""Runs among things that the scene does not have. Shapely judges contact."""

import numpy as np
import pytest
import shapely
from plain_messages import grid
from small_rooms import kind, model_of, scene_of
from stage import Stage

from ppd_ros.simulation.faults import Fault
from ppd_ros.simulation.lidars import Box
from ppd_ros.simulation.walkers import RADIUS, Walker
from ppd_ros.supervisor.monitor import Monitor

LIDARS = {"scan_rate": 10.0}
CHAIR = kind("chair", (0.45, 0.45), "diff")
SCENE = scene_of(CHAIR, CHAIR, floor=shapely.box(0, 0, 6, 4))
START, PLACES = np.array([[0.7, 1, 0], [0.7, 3, 0]], float), np.array([[5, 1, 0], [5, 3, 0]], float)
IN_THE_WAY, ON_A_PLACE = shapely.box(2.8, 0.8, 3.2, 1.2), shapely.box(4.9, 0.9, 5.2, 1.2)


@pytest.fixture(scope="module")
def pair():
    return model_of(SCENE, [PLACES])


def gaps(stage, shape):
    return shapely.distance(CHAIR.footprint.parts[0].core(np.array(stage.path)), shape)


def filled(stage):
    apart = np.linalg.norm(stage.room.poses[:, None, :2] - PLACES[:, :2], axis=-1)
    return (apart.min(axis=0) < 0.05).tolist()


@pytest.mark.parametrize("room", [{}, {"pose_delay": 0.3}], ids=["usual", "late"])
def test_a_box_that_is_put_down_in_the_way_is_driven_round(pair, room):
    stage = Stage(pair, START, LIDARS | room, boxes=[Box(IN_THE_WAY, 3.0)])
    stage.start()
    stage.ends("tidy")
    assert gaps(stage, IN_THE_WAY).min() > 0.03


def test_a_tag_that_keeps_flipping_does_not_blind_the_room(pair):
    flips = [Fault("flip", 1, start, 0.06) for start in np.arange(2.0, 20.0, 0.2)]
    stage = Stage(pair, START, LIDARS, faults=flips, boxes=[Box(IN_THE_WAY, 3.0)])
    stage.start(9.0)
    assert stage.room.poses[0, 0] > 3.0 and gaps(stage, IN_THE_WAY).min() > 0.03


def test_walls_and_objects_leave_no_ghosts(model, mess):
    stage = Stage(model, mess, LIDARS)
    supervisor = stage.supervisor
    stage.start(0.0)
    assert not stage.wait(9, lambda: supervisor.obstacles.each or len(supervisor.people))
    stage.ends("tidy")


def test_a_covered_place_is_named_and_the_other_is_filled(pair):
    stage = Stage(pair, START, LIDARS, boxes=[Box(ON_A_PLACE, 4.0)])
    stage.start()
    (monitor := Monitor(stage.supervisor)).begin("run", {}, stage.room.time)
    stage.ends("blocked")
    monitor.update(stage.supervisor.state, stage.room.time)
    (empty,), parked = (
        monitor.result.empty,
        SCENE.names[np.abs(stage.room.poses - PLACES[1]).sum(1).argmax()],
    )
    assert (empty.place, empty.object, monitor.result.placed) == ([5, 1, 0], parked, 1)
    assert "chair at (5.0, 1.0) is empty: an obstacle at" in stage.supervisor.state.reason
    assert filled(stage) == [False, True] and gaps(stage, ON_A_PLACE).min() > 0.03


def test_a_place_that_is_cleared_in_time_is_filled(pair):
    stage = Stage(pair, START, LIDARS, boxes=[Box(ON_A_PLACE, 0.0, 6.0)])
    stage.start()
    assert stage.supervisor.controller.choices[0].obstruction
    stage.ends("tidy")


def test_the_layout_shifts_to_miss_a_box():
    examples = [PLACES + [shift, 0, 0] for shift in np.linspace(-1.0, 0.0, 12)]
    stage = Stage(
        model_of(SCENE, examples), START, LIDARS, boxes=[Box(shapely.box(4.2, 0.9, 4.3, 1.1))]
    )
    stage.start()
    stage.ends("tidy")
    assert gaps(stage, stage.room.boxes[0].shape).min() > 0.03


def test_a_walker_whom_only_lidars_see_gets_a_persons_distance(pair):
    stage = Stage(pair, START, LIDARS, [Walker((3.0, 5.0), (3.0, -1.0), 0.5, 2.0)])
    stage.start(0.0)
    closing = []
    while stage.supervisor.running:
        before = stage.room.poses
        stage.tick()
        walker = shapely.points(np.nan_to_num(stage.room.crowd.positions[0], nan=99.0))
        was, now = (
            shapely.distance(CHAIR.footprint.parts[0].core(p), walker)
            for p in (before, stage.room.poses)
        )
        closing += (now[now < was - 0.002] - RADIUS).tolist()
    assert stage.word == "tidy" and 0.35 < min(closing) < 1.5


def test_someone_who_stays_on_a_place_is_waited_for_and_then_named(pair):
    stage = Stage(pair, START, patience=3.0)
    stage.room.crowd.seen = lambda poses: PLACES[:1, :2]
    stage.start()
    assert stage.wait(60, lambda: "for people to leave" in stage.supervisor.state.reason)
    stage.ends("blocked")
    assert "a person at (5.0, 1.0) covers it" in stage.supervisor.state.reason
    assert filled(stage) == [False, True]


def test_a_scan_that_falls_silent_stops_its_own_base(pair):
    stage = Stage(pair, START, LIDARS)
    stage.start()
    stage.room.blind.add(0)
    stage.wait(0.45)
    assert not stage.wait(1.5, lambda: any(stage.commands[0])) and any(stage.commands[1])
    assert "chair_0: the scans on chair_0/scan have stopped" in stage.supervisor.state.reason
    stage.room.blind.clear()
    stage.ends("tidy")


def test_a_new_zone_is_left_and_kept_out_of_until_it_is_lifted(pair):
    stage, zone = Stage(pair, START), shapely.box(0, 0, 3, 1.5)
    stage.start()
    stage.supervisor.obstacles.receive("tidy/keep_out", grid([[100, 100]], resolution=1.5), 0.0)
    stage.ends("tidy")
    inside = gaps(stage, zone)[:, 0] == 0
    assert inside[0] and np.diff(inside).sum() == 1
    assert np.array(stage.path)[inside, 0, 0].max() < 3.0, "it left by the nearest side"

    over_a_place = grid([100], (4.3, 0.3, 0), 1.4)
    stage.supervisor.obstacles.receive("tidy/keep_out", over_a_place, stage.room.time)
    stage.wait(1.0)
    stage.start()
    stage.ends("blocked")
    assert "a keep-out zone at (5.0, 1.0) covers it" in stage.supervisor.state.reason
    assert gaps(stage, shapely.box(4.3, 0.3, 5.7, 1.7))[-1].min() > 0

    stage.supervisor.obstacles.receive("tidy/keep_out", grid([]), stage.room.time)
    stage.wait(1.0)
    stage.start()
    stage.ends("tidy")


def test_a_way_that_is_cut_in_mid_run_is_named(pair):
    stage = Stage(pair, np.array([[0.7, 1, 0], [4.0, 3, 0]], float))
    stage.start(0.5)
    stage.supervisor.obstacles.receive("tidy/keep_out", grid([[100]] * 8, (2.5, 0, 0), 0.5), 0.0)
    stage.ends("blocked")
    assert "a keep-out zone at (2.8, 2.0) cuts the way" in stage.supervisor.state.reason
    assert filled(stage) == [False, True]
