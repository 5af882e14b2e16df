import pytest

from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts


@pytest.fixture(scope="session")
def dining_room(rooms):
    scene = read_scene(rooms / "dining" / "scene.yaml")
    return scene, read_layouts(rooms / "dining" / "layouts.csv", scene).poses[0]
