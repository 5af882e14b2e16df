"""The example of a researcher's own q and M."""

import ast
import runpy
from pathlib import Path

import numpy as np
import pytest
from bench import PATIENCE, Room
from test_whole_way import MESS, PAIR, SCENE

from ppd_ros import api
from ppd_ros.errors import PpdError

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_method.py"


@pytest.fixture
def files(tmp_path):
    rows = [
        f"0,{name},{x},{y},{yaw}" for name, (x, y, yaw) in zip(("left", "right"), PAIR, strict=True)
    ]
    (tmp_path / "scene.yaml").write_text(SCENE)
    (tmp_path / "layouts.csv").write_text("\n".join(["layout,object,x,y,yaw", *rows]))
    return tmp_path / "scene.yaml", tmp_path / "layouts.csv"


def test_it_uses_only_exported_names():
    nodes = list(ast.walk(ast.parse(EXAMPLE.read_text())))
    used = {n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) == "api"}
    assert used <= set(api.__all__)
    assert [ast.unparse(n) for n in nodes if "ppd_ros" in str(getattr(n, "module", ""))] == [
        "from ppd_ros import api"
    ]


def test_its_m_is_trained_on_its_q(files, monkeypatch):
    monkeypatch.setattr("ppd_ros.training.teaching.ROUND", 3)
    example, scene, asked, moved = runpy.run_path(str(EXAMPLE)), api.read_scene(files[0]), [], []

    def q(scene, layouts, seed):
        asked.append(scene is not taught)  # steering practises with other bases
        return example["a_few_strays"](scene, layouts, seed)

    M, taught, layouts = example["Repulsion"](), scene, api.read_layouts(files[1], scene)
    M.register_forward_hook(lambda network, *_: moved.append(bool(network.output.weight.any())))
    assert isinstance(api.train(scene, layouts, q=q, M=M).steering, type(M))
    assert any(asked) and not moved[0] and any(moved)
    with pytest.raises(PpdError, match="q gave a mess in which"):
        api.train(scene, layouts, q=lambda _, layouts, seed: np.ones_like(layouts))


def test_its_model_tidies_in_its_node_and_no_other_program_opens_it(bench, files, tmp_path):
    model = tmp_path / "own.safetensors"
    status, output = bench.finish(bench.spawn(EXAMPLE, "train", *files, model, "0.01"))
    assert status == 0, output
    status, output = bench.finish(bench.ppd("show", model, "--out", tmp_path / "show.png"))
    assert status == 2 and "steers by Repulsion" in output
    room = Room(bench, api.read_scene(files[0]), MESS)
    bench.spawn(EXAMPLE, *bench.ros_arguments({"model": model}))
    client = bench.ppd("tidy", "--namespace", bench.namespace, "--wait", PATIENCE)
    status, output = bench.finish(client)
    assert status == 0, output
    assert room.simulated.poses[:, :2] == pytest.approx(PAIR[:, :2], abs=0.07)
