"""The dining room, and a way to run `ppd` in this process."""

import pytest

from ppd_ros.cli.main import main
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts


@pytest.fixture(scope="session")
def dining(rooms):
    return read_scene(rooms / "dining" / "scene.yaml")


@pytest.fixture(scope="session")
def examples(rooms, dining):
    return read_layouts(rooms / "dining" / "layouts.csv", dining)


@pytest.fixture
def ppd(capsys):
    """Returns what a command printed, or its message if it is to be `refused`."""

    def run(*arguments, refused=False):
        status = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert status == (2 if refused else 0), printed.err
        assert not (refused and printed.out)
        return printed.err if refused else printed.out

    return run
