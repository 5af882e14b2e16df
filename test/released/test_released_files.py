"""What users stored with a release opens whole. Each folder here is named for one's commit."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from starts_file import write_starts

from ppd_ros.cli.main import main
from ppd_ros.errors import PpdError
from ppd_ros.model.file import load_model, save_model
from ppd_ros.model.stored import read_description
from ppd_ros.scene.overlap import first_overlap
from ppd_ros.scene.scene import Response
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts, read_paths
from ppd_ros.simulation.messes import messes

FIRST = Path(__file__).parent / "44c5bc5"
MODELS = {"dining": 7, "kitchen": 5, "lab": 4, "free-groups": 15, "poster": 4}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_opens_with_its_steering_and_every_example(name, tmp_path):
    path, copy = FIRST / f"{name}.safetensors", tmp_path / "again.safetensors"
    save_model(load_model(path), copy)
    model, old, new = load_model(copy), load_file(path), load_file(copy)
    assert len(model.scene.names) == MODELS[name]
    for key in old:
        if key.startswith(("steering.", "arrangements.")):
            np.testing.assert_array_equal(new[key.replace(".ways", ".components")], old[key], key)
    description, examples = read_description(path), model.examples.layouts
    taught = description["arrangements"] + description.get("free", [])
    assert Counter(examples.labels) == Counter(
        e["label"] for e in taught for _ in range(e["count"])
    )
    for poses, label in list(zip(examples.poses, examples.labels, strict=True))[::-15]:
        assert model.judge(poses, label).tidy


@pytest.mark.parametrize("name", MODELS)
def test_a_model_judges_a_mess_and_tidies_it(name, tmp_path):
    path, starts, paths = FIRST / f"{name}.safetensors", tmp_path / "s.csv", tmp_path / "p.csv"
    model = load_model(path)
    rng = np.random.default_rng(0)
    anywhere = np.pad(rng.uniform(*model.scene.bounds, (MODELS[name], 2)), [(0, 0), (0, 1)])
    layout = model.sample(anywhere, rng).places
    assert model.judge(layout).tidy
    (mess,) = messes(model.scene, layout[None], seed=0, count=2)
    assert not model.judge(mess).tidy
    write_starts(starts, model.scene, {"0": mess})
    assert main(["simulate", str(path), "--starts", str(starts), "--out", str(paths)]) == 0
    poses = read_paths(paths, model.scene)["0"].poses
    assert model.judge(poses[-1]).tidy
    assert first_overlap(model.scene, poses) is None


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("filling", ["zeros", "noise"])
def test_a_model_with_no_checksum_that_has_lost_a_block_is_refused(name, filling, tmp_path):
    whole, rng = (FIRST / f"{name}.safetensors").read_bytes(), np.random.default_rng(0)
    for at in rng.choice(len(whole) // 4096, 8, replace=False) * 4096:
        block = bytes(4096) if filling == "zeros" else rng.bytes(4096)
        (tmp_path / "bad").write_bytes(whole[:at] + block + whole[at + 4096 :])
        with pytest.raises(PpdError, match="damaged|not a whole model"):
            load_model(tmp_path / "bad")


def test_a_calibrated_scene_and_its_captures_read_as_they_were_written():
    scene = read_scene(FIRST / "lab-scene.yaml")
    assert scene.names == ("tb_1", "tb_2", "tb_3", "tb_4")
    assert scene.responses[1:3] == (Response((0.941, 1, 1), 0.1, 0.08), Response())
    layouts = read_layouts(FIRST / "lab-layouts.csv", scene)
    written = np.loadtxt(FIRST / "lab-layouts.csv", delimiter=",", skiprows=1, usecols=(3, 4, 5))
    np.testing.assert_allclose(layouts.poses.reshape(-1, 3), written)
    model = load_model(FIRST / "lab.safetensors")
    verdicts = [model.judge(poses) for poses in layouts.poses]
    assert [(each.tidy, each.label) for each in verdicts] == [(True, x) for x in layouts.labels]


def test_a_model_is_trained_again_from_itself_for_a_scene_with_one_more_object(tmp_path, capsys):
    scene, out = tmp_path / "scene.yaml", tmp_path / "new.safetensors"
    text = (FIRST / "lab-scene.yaml").read_text()
    scene.write_text(text.replace("\nbases:", "\n  tb_5: tb\nbases:"))
    old = FIRST / "lab.safetensors"
    assert main(["train", str(scene), str(old), "--out", str(out), "--minutes", "0.01"]) == 0
    assert ": tb_5." in capsys.readouterr().out
    model = load_model(out)
    assert model.labels == load_model(old).labels
    assert model.judge(model.example).tidy and np.isfinite(model.example).all()


def test_a_recording_holds_its_three_tidy_runs(capsys):
    model = str(FIRST / "lab.safetensors")
    assert main(["evaluate", str(FIRST / "lab-recording"), "--model", model, "--json"]) == 0
    runs = json.loads(capsys.readouterr().out)["runs"]
    assert [run["label"] for run in runs if run["success"]] == ["park", "grid", "park"]
    assert len(runs) == 3
