"""Real processes over real DDS, on this machine only, each test in a namespace of its own."""

import itertools
import os
from contextlib import ExitStack

import pytest

from ppd_ros.ros.isolation import private_environment
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts

NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def private_domain():
    pytest.importorskip("rclpy")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in private_environment().items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def new_bench(private_domain):
    """Makes a `Bench`, which ends with the given `ExitStack`. Only one can exist at a time."""
    from bench import Bench

    return lambda stack: Bench(stack, f"/test_{os.getpid()}_{next(NUMBERS)}")


@pytest.fixture
def bench(new_bench):
    with ExitStack() as stack:
        yield new_bench(stack)


@pytest.fixture(scope="session")
def dining(rooms):
    """The dining room's scene, and its first example with three chairs pulled out askew."""
    scene = read_scene(rooms / "dining" / "scene.yaml")
    mess = read_layouts(rooms / "dining" / "layouts.csv", scene).poses[0].copy()
    mess[1:4, :2] = mess[0, :2] + 1.8 * (mess[1:4, :2] - mess[0, :2])
    mess[1:4, 2] += 0.4
    return scene, mess
