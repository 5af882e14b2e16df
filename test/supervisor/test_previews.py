"""What a caller is told before and during a run in the dining room."""

import numpy as np
import pytest
import shapely
from plain_messages import grid
from stage import Stage

from ppd_ros.model.file import load_model
from ppd_ros.supervisor.estimate import Estimate
from ppd_ros.supervisor.monitor import Monitor
from ppd_ros.supervisor.run import SETTLE


@pytest.fixture(scope="module")
def dining(models):
    return load_model(models / "dining.safetensors")


def with_zone(model, x, y, columns, rows):
    stage, cell = Stage(model, model.example), 0.2
    zone = grid([[100] * columns] * rows, (x, y, 0), cell)
    stage.supervisor.obstacles.receive("tidy/keep_out", zone, stage.room.time)
    stage.wait(0.5)
    return stage, shapely.box(x, y, x + cell * columns, y + cell * rows)


def test_a_table_leaves_a_zone_for_a_strip_of_floor_in_which_it_cannot_turn(dining):
    stage, zone = with_zone(dining, 1.2, 1.0, 18, 15)
    preview = Monitor(stage.supervisor).preview(stage.room.time)
    stage.start()
    stage.ends("blocked")
    for poses in (np.array(preview.places), stage.room.poses):
        shapes = [k.footprint.outline(p) for k, p in zip(dining.scene.types, poses, strict=True)]
        assert not shapely.intersects(zone, shapes).any()
    assert "no room to leave" not in preview.obstruction


def test_what_cannot_leave_a_zone_is_named(dining):
    stage, _ = with_zone(dining, 0.8, 0.8, 22, 17)
    told = Monitor(stage.supervisor).preview(stage.room.time).obstruction
    assert "table_1: it has no room to leave" in told


def test_the_estimate_passes_over_a_flicker_of_the_clock_and_follows_a_lasting_rise():
    estimate, clocks = Estimate(), [2, 2, 6, 2, 9, 9, 9, 9, 0]
    told = [estimate.seconds_left(clock, 5 + 0.2 * k) for k, clock in enumerate(clocks)]
    assert told[2] == told[0] and told[-2] == pytest.approx(told[0] + 7) and told[-1] == SETTLE
