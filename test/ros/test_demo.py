import pytest

pytest.importorskip("rclpy")

from PIL import Image


def test_the_demo_tidies_the_dining_room_and_draws_it(bench, tmp_path):
    status, output = bench.finish(bench.ppd("demo", "--out", tmp_path / "demo.gif"))
    assert status == 0 and "\ntidy as " in output
    with Image.open(tmp_path / "demo.gif") as animation:
        assert animation.n_frames > 20
