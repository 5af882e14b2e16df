import pytest

from ppd_ros.model.file import load_model
from ppd_ros.scene.tables import read_layouts
from ppd_ros.simulation.messes import messes


@pytest.fixture(scope="session")
def model(models):
    return load_model(models / "dining.safetensors")


@pytest.fixture(scope="session")
def layout(model, rooms):
    return read_layouts(rooms / "dining" / "layouts.csv", model.scene).poses[0]


@pytest.fixture(scope="session")
def mess(model, layout):
    return messes(model.scene, layout[None], seed=1)[0]
