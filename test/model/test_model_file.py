import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from ppd_ros.errors import PpdError
from ppd_ros.model.file import load_model, save_model
from ppd_ros.model.stored import read_description


def test_a_saved_model_opens_as_it_was(models, tmp_path):
    model = load_model(models / "kitchen.safetensors")
    save_model(model, tmp_path / "copy.safetensors")
    copy = load_model(tmp_path / "copy.safetensors")
    mess = model.arrangements[0].mean * [1.2, 0.8, 0.3]
    goals = [each.sample(mess, np.random.default_rng(0)) for each in (model, copy)]
    np.testing.assert_array_equal(goals[0].places, goals[1].places)
    torch.testing.assert_close(copy.steering.state_dict(), model.steering.state_dict())
    assert copy.scene.floor.equals(model.scene.floor)
    assert copy.command.startswith("ppd train")


def test_files_that_are_not_whole_models_are_refused_with_the_cause(models, tmp_path):
    good, bad = models / "dining.safetensors", tmp_path / "bad.safetensors"
    tensors, description = load_file(good), read_description(good)
    for content in (b"", b"format: 1\n", good.read_bytes()[:-100]):
        bad.write_bytes(content)
        with pytest.raises(PpdError, match="not a whole model"):
            load_model(bad)
    weight = "steering.body.weight"
    for changed, change, message in (
        (tensors, {"format": 99}, "model format 99"),
        (tensors | {weight: tensors[weight] * torch.nan}, {}, "not a number"),
        ({name: value for name, value in tensors.items() if name != weight}, {}, "damaged"),
    ):
        save_file(changed, bad, {"ppd_ros": json.dumps(description | change)})
        with pytest.raises(PpdError, match=message):
            load_model(bad)


def test_a_loaded_model_outlives_its_file(models, tmp_path):
    path = tmp_path / "room.safetensors"
    path.write_bytes((models / "dining.safetensors").read_bytes())
    model = load_model(path)
    layout = model.arrangements[0].mean.copy()
    path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_array_equal(model.arrangements[0].mean, layout)


def test_one_changed_bit_anywhere_in_a_saved_model_is_refused(models, tmp_path):
    path = tmp_path / "room.safetensors"
    save_model(load_model(models / "kitchen.safetensors"), path)
    whole = path.read_bytes()
    for at in [whole.index(b"0.03") + 3, *np.random.default_rng(0).integers(len(whole), size=20)]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(PpdError, match="room.safetensors"):
            load_model(path)
