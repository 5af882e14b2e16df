import numpy as np
import pytest

from ppd_ros.errors import PpdError
from ppd_ros.model.file import load_model, save_model


def test_a_model_with_a_block_of_zeros_anywhere_is_refused(models, tmp_path):
    save_model(load_model(models / "dining.safetensors"), path := tmp_path / "model.safetensors")
    whole = path.read_bytes()
    for at in np.linspace(0, len(whole) - 4096, 8).astype(int):
        path.write_bytes(whole[:at] + bytes(4096) + whole[at + 4096 :])
        with pytest.raises(PpdError, match="damaged|not a whole model"):
            load_model(path)
