import numpy as np
import pytest
import shapely

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.simulation.faults import Fault
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.room_settings import RoomSettings
from ppd_ros.simulation.walkers import RADIUS, Walker


@pytest.fixture(scope="module")
def scene(rooms):
    return read_scene(rooms / "dining" / "scene.yaml")


def make_room(scene, faults=(), walkers=(), **settings):
    poses = np.array([[3.0, 2.5, 0.0], *[[0.5 + k, 0.5, 0.0] for k in range(6)]])
    return SimulatedRoom(scene, poses, RoomSettings(**settings), faults, walkers)


def test_a_base_obeys_after_its_delay_and_lag(scene):
    room = make_room(scene, gain_error=0.0, command_delay=0.1, motor_lag=0.2, command_timeout=0.0)
    room.send(1, (0.1, 0, 0))
    room.advance(0.099)
    assert not room.velocities.any()
    room.advance(2.1)
    assert room.poses[1, 0] - 0.5 == pytest.approx(0.1 * (2 - 0.2 * (1 - np.exp(-10))), abs=1e-3)


@pytest.mark.parametrize(
    ("command", "timeout", "speed"), [(0.2, 0.0, 0.2), (0.2, 0.5, 0.0), (0.04, 0.0, 0.0)]
)
def test_a_base_drives_on_unless_it_times_out_or_is_in_its_dead_band(
    scene, command, timeout, speed
):
    room = make_room(scene, command_timeout=timeout, least_speed=0.05)
    room.send(1, (command, 0, 0))
    room.advance(3.0)
    assert room.velocities[1, 0] == pytest.approx(speed, rel=0.1, abs=1e-6)


def test_poses_come_late_at_their_rate_with_their_noise(scene):
    room = make_room(scene, pose_rate=50.0, pose_delay=0.11, position_noise=0.01)
    sightings = room.advance(10.0)
    assert len(sightings) == 495
    assert np.std([s.poses[0].x for s in sightings]) == pytest.approx(0.01, rel=0.1)


def test_odometry_drifts_until_it_is_corrected(scene):
    room = make_room(scene, drift=0.2, position_noise=0.0, pose_delay=0.0, command_timeout=0.0)
    room.send(1, (0, 0.2, 0))
    errors = []
    for step in range(1, 600):
        before = room.poses[1, :2]
        errors += [np.linalg.norm(s.poses[1][:2] - before) for s in room.advance(step / 60)]
    drops = -np.diff(errors)
    assert max(errors) < 0.105
    assert len(drops[drops > 0.01]) >= 3 and drops[drops > 0.01].min() > 0.04


def test_a_walker_passes_round_a_table_and_is_seen_only_nearby(scene):
    room = make_room(scene, walkers=[Walker((3.0, 8.0), (3.1, 1.2), 1.5, 0.0)])
    table = shapely.box(2.2, 2.05, 3.8, 2.95)
    assert not len(room.advance(0.5)[-1].people)
    gaps, seen = [], 0
    for time in np.arange(0.55, 8, 0.05):
        seen += sum(len(s.people) for s in room.advance(time))
        if np.isfinite(room.crowd.positions).all():
            gaps.append(table.distance(shapely.Point(room.crowd.positions[0])) - RADIUS)
    assert 0 < min(gaps) < 0.2 and seen


def test_an_unknown_fault_lists_the_known_ones():
    with pytest.raises(PpdError, match="silence, zeros"):
        Fault("gremlin", 0, 0.0)
