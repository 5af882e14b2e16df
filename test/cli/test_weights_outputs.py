"""A room's model and pretrained steering are both safetensors, and never replace each other."""

import shutil

import pytest

from ppd_ros.cli.main import main
from ppd_ros.scene.output import check_output


@pytest.mark.parametrize(("name", "kind"), [("steering", "steering"), ("dining", "model")])
def test_only_the_command_that_made_a_file_may_replace_it(name, kind, models, rooms, tmp_path):
    out = str(shutil.copy(models / f"{name}.safetensors", tmp_path))
    check_output(out, kind)
    room = [str(rooms / "dining" / file) for file in ("scene.yaml", "layouts.csv")]
    other = ["pretrain", "--updates", "1"] if kind == "model" else ["train", *room]
    assert main([*other, "--out", out]) == 2


def test_weights_cannot_take_their_checkpoints_name(tmp_path, capsys):
    assert main(["pretrain", "--updates", "1", "--out", str(tmp_path / "x.checkpoint")]) == 2
    assert "its checkpoint takes that name" in capsys.readouterr().err
