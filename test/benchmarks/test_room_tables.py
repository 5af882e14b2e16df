"""Tables 1 and 3 in their quick mode, and the loop that they share."""

import numpy as np
import pytest
from small_rooms import kind, scene_of

from benchmarks.__main__ import main
from benchmarks.figures import mean, share
from benchmarks.playing import play
from benchmarks.store import Store
from benchmarks.tables.rivals import ROWS
from ppd_ros.scene.overlap import least_gap


@pytest.fixture
def table(tmp_path, capsys):
    def rows(*words):
        main([*words, "--quick", "--work", str(tmp_path)])
        lines = capsys.readouterr().out.strip().splitlines()[2:]
        return [line.strip("| ").split(" | ") for line in lines]

    return rows


def test_every_row_of_the_rivals_is_scored_and_ours_succeeds(table):
    rows = table("rivals")
    assert [row[0] for row in rows] == [title for title, _ in ROWS.values()]
    assert rows[0][1:3] == [share(2, 2), "0"]


def test_the_readmes_table_begins_with_the_dining_room(table):
    (row,) = table("summary")
    assert row[:5] == ["`dining`", "mess to any layout", "7", "2 of 2", "0"]


def test_the_posters_recipe_fails_untrained_but_touches_nothing_behind_the_shield(table):
    *sampled, shielded, _ = table("poster")
    assert [row[2] for row in sampled] == [share(0, 2)] * 3 and shielded[3] == "0"


def test_sensed_poses_make_up_for_wrong_gains_and_an_open_loop_does_not(table):
    *_, sensed, blind = table("feedback")
    assert sensed[1].startswith("100%") and blind[1].startswith("0%")


def test_a_room_is_tidied_from_every_q_and_one_state_gives_one_layout(table):
    rows = table("messes")
    assert [row[2] for row in rows] == [share(2, 2)] * 4
    assert rows[-1][-2:] == ["0.00", "0.00"]


def test_a_run_is_cut_at_its_contact_and_one_that_gets_nowhere_ends():
    scene = scene_of(kind("disc", 0.2))
    forward = np.array([[[0.5, 0, 0]], [[0, 0, 0]]])
    crash, idle = play(scene, np.array([[[4.0, 2, 0]]] * 2), lambda x, v, runs: forward[runs])
    assert least_gap(scene, crash.poses[:-3]) >= 0 > least_gap(scene, crash.poses)
    assert idle.times[-1] == pytest.approx(10, abs=0.2)


def test_intervals_are_the_textbook_ones():
    assert share(81, 100) == "81% (72–87)"
    assert mean([1, 2, 3, np.nan], 2) == "2.00 ± 2.48"


def test_a_stored_result_is_made_once(tmp_path):
    made = iter(range(2))
    assert [Store(tmp_path).get("a", lambda: next(made))[0] for _ in range(2)] == [0, 0]
