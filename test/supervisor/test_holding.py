"""Pauses that wait for a person, and what the monitor says of a run."""

import numpy as np
from stage import Stage

from ppd_ros.supervisor.monitor import Monitor


def test_a_lease_that_lapses_holds_the_run_beyond_the_longest_pause(model, mess):
    stage = Stage(model, mess, longest_pause=1.0)
    supervisor = stage.supervisor
    supervisor.start(stage.room.time, lease=0.7)
    stage.wait(2.0, lambda: supervisor.hold.renew())
    assert stage.moving()
    stage.wait(0.8)
    assert not stage.moving() and "lost contact" in supervisor.state.reason
    assert not stage.wait(2.0, lambda: supervisor.hold.renew() or stage.moving())
    supervisor.hold.resume()
    assert stage.wait(0.5, stage.moving)


def test_a_result_names_each_empty_place_and_its_cause(model, layout):
    poses = layout.copy()
    poses[1], poses[2] = np.nan, (5.5, 0.5, 0.0)
    poses[3, :2] += 0.4 * (poses[3, :2] - poses[0, :2])
    stage = Stage(model, poses)
    supervisor, monitor = stage.supervisor, Monitor(stage.supervisor)
    supervisor.ask(absent=["chair_1"], pinned=["chair_2"])
    supervisor.start(stage.room.time)
    monitor.begin("run", {}, stage.room.time)
    stage.wait(60, lambda: monitor.update(supervisor.state, stage.room.time) or monitor.result)
    result = monitor.result
    assert (result.state, result.placed, result.total) == ("tidy", 5, 5)
    causes = {each.object: each.cause for each in result.empty}
    assert causes == {"chair_2": "it is pinned"}
    assert np.linalg.norm(layout[1:, :2] - result.empty[0].place[:2], axis=1).min() < 0.1
    assert (
        np.nanmin(np.linalg.norm(stage.room.poses[:, :2] - result.empty[0].place[:2], axis=1)) > 0.3
    )
