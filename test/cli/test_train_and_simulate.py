import re

import numpy as np
import pytest

from ppd_ros.cli.main import main
from ppd_ros.model.file import load_model
from ppd_ros.model.poster import PosterNetwork
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_paths
from ppd_ros.shipped import find_model
from ppd_ros.training import teaching

SCENE = """
format: 1
frame: map
room: [[0, 0], [3, 0], [3, 3], [0, 3]]
types:
  stool: {footprint: {circle: 0.2}, drive: omni, symmetry: 0, max_speed: 0.5, max_turn_rate: 1,
          max_accel: 1, max_turn_accel: 3}
objects: {one: stool, two: stool}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"ROUND": 3, "POSTER_UPDATES": 3, "CHECKED_RUNS": (4, 4)}.items():
        monkeypatch.setattr(teaching, name, value)
    (tmp_path / "scene.yaml").write_text(SCENE)
    (tmp_path / "layouts.csv").write_text(
        "layout,label,object,x,y,yaw\n0,a,one,1,1,0\n0,a,two,2,1,0\n"
    )
    (tmp_path / "starts.csv").write_text("run,object,x,y,yaw\nr,one,1,2.5,0\nr,two,2.5,2,1\n")
    return tmp_path


def ppd(line):
    return main(line.split())


def test_one_example_is_enough_to_train_and_tidy(folder, capsys):
    assert ppd("train scene.yaml layouts.csv --out m.safetensors --seed 3") == 0
    assert "4 of 4 new messes (100%)" in capsys.readouterr().out
    assert (folder / "m.curves.png").exists()
    for option in ("", "--realistic"):
        assert ppd(f"simulate m.safetensors --starts starts.csv --out paths.csv {option}") == 0
        said = capsys.readouterr().out
        assert re.search("1 of 1 runs ended tidy.*shield changed.*needed a timetable", said, re.S)
        run = read_paths("paths.csv", read_scene("scene.yaml"))["r"]
        np.testing.assert_allclose(run.poses[0], [[1, 2.5, 0], [2.5, 2, 1]])
        np.testing.assert_allclose(run.poses[-1, :, :2], [[1, 1], [2, 1]], atol=0.03)
        assert np.diff(run.times).max() < 0.1001


def test_the_posters_recipe_gives_a_model_that_the_same_controller_runs(folder, capsys):
    assert ppd("train scene.yaml layouts.csv --out m.safetensors --recipe poster") == 0
    assert isinstance(load_model(folder / "m.safetensors").steering, PosterNetwork)
    assert ppd("simulate m.safetensors --starts starts.csv --out paths.csv") == 0
    assert "100.0% of runs needed a timetable" in capsys.readouterr().out  # it has hardly learned


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train scene.yaml layouts.csv --out layouts.csv", "is an input"),
        ("train scene.yaml layouts.csv --out m --device cuda:7", "no such device"),
        ("train scene.yaml layouts.csv --out m --steering starts.csv", "ppd pretrain"),
        ("simulate dining --starts starts.csv --out p.csv", "one"),
        ("simulate dining --starts starts.csv --out p.csv --pinned sofa", "no object 'sofa'"),
        ("simulate dining --runs 0", "1 to 14285"),
        ("simulate dining --starts starts.csv --runs 2", "leave out --runs"),
        ("simulate scene.yaml --starts starts.csv --out p.csv", "not a whole model"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_writes_nothing(folder, capsys, line, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert ppd(line) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_simulate_draws_its_own_starts_and_tells_of_each_run(folder, capsys, monkeypatch):
    monkeypatch.setattr("ppd_ros.cli.simulate.REPORT_EVERY", -1.0)
    assert ppd("simulate dining --runs 2 --from sides --label around --out paths.csv") == 0
    said, model = capsys.readouterr(), load_model(find_model("dining"))
    runs = read_paths("paths.csv", model.scene)
    for name, run in runs.items():
        assert model.judge(run.poses[0], "sides").tidy
        assert f"run {name}: tidy in {run.times[-1]:.1f} s, as around\n" in said.out
    assert len(runs) == 2 and "0 of 2 runs are over" in said.err
    assert ppd("simulate dining --runs 1 --absent chair_6") == 0
    assert "1 of 1 runs ended tidy" in capsys.readouterr().out
