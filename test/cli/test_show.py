"""`ppd show`, and the pictures behind it."""

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image
from starts_file import write_starts

from ppd_ros.cli.main import main
from ppd_ros.evaluation.animation import MAX_FRAMES, animate
from ppd_ros.evaluation.drawing import COLORS
from ppd_ros.evaluation.pictures import draw_curves, draw_layouts
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import Run, read_layouts, write_paths


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def dining(rooms):
    return read_scene(rooms / "dining" / "scene.yaml")


def show(*arguments):
    return main(["show", *map(str, arguments)])


def painted(image, color):
    """Where the picture has this colour, as shares of its width and of its height from below."""
    pixels = np.asarray(image.convert("RGB")) / 255
    rows, columns = np.nonzero(np.abs(pixels - to_rgb(color)).max(axis=-1) < 0.06)
    return np.column_stack([columns / image.width, 1 - rows / image.height])


def table_crossing(seconds):
    """The table drives from (1.5, 1) to (4.5, 4), and the chairs are absent."""
    times = np.linspace(0, seconds, 401)
    poses = np.full((len(times), 7, 3), np.nan)
    poses[:, 0] = np.linspace([1.5, 1, 0], [4.5, 4, 0], len(times))
    return Run(times, poses)


def test_an_animation_shows_each_object_where_it_was_in_real_time(dining):
    animate(dining, table_crossing(2.0), "run.gif")
    with Image.open("run.gif") as gif:
        assert gif.n_frames == 21
        assert painted(gif, COLORS[0]).mean(axis=0) == pytest.approx([0.26, 0.2], abs=0.03)
        gif.seek(10)
        assert gif.info["duration"] == 100
        gif.seek(20)
        assert painted(gif, COLORS[0]).mean(axis=0) == pytest.approx([0.74, 0.74], abs=0.03)
        assert len(painted(gif, COLORS[1])) == 0


def test_runs_of_any_length_make_a_short_animation(dining):
    hour = table_crossing(3600.0)
    for run in (hour, Run(hour.times[:1], hour.poses[:1])):
        animate(dining, run, "run.gif")
        with Image.open("run.gif") as gif:
            assert gif.n_frames <= MAX_FRAMES + 1
            assert len(painted(gif, COLORS[0])) > 1000


def test_users_text_is_drawn_as_typed(dining):
    title = r"$\nonsense$ <b>"
    draw_layouts(dining, table_crossing(1.0).poses[:1], [title], "layout.svg")
    with open("layout.svg") as picture:
        assert r"$\nonsense$ &lt;b&gt;" in picture.read()


def test_curves_may_be_empty_or_hold_nan():
    draw_curves({"loss": [(0, 5.0), (1, np.nan), (2, 0.01), (3, 0.02)], "none": []}, "curves.png")
    with Image.open("curves.png") as picture:
        assert 0 < painted(picture, COLORS[0])[:, 0].max() < 0.5


def test_each_kind_of_file_is_shown(rooms, dining, capsys):
    scene, layouts = rooms / "dining" / "scene.yaml", rooms / "dining" / "layouts.csv"
    write_paths("paths.csv", dining, {"a": table_crossing(0.5), "b": table_crossing(1.0)})
    write_starts("starts.csv", dining, {"a": read_layouts(layouts, dining).poses[0]})
    for arguments, said in [
        ([scene], "show.png: 29.1 m² of floor, for 7 objects"),
        ([scene, layouts, "--count", 2], "show.png: 2 of 200 layouts"),
        ([scene, "starts.csv"], "show.png: 1 of 1 starts"),
        ([scene, "paths.csv", "--run", "B"], "show.gif: run b, one of 2"),
    ]:
        assert show(*arguments) == 0
        assert capsys.readouterr().out == said + "\n"
        with Image.open(said.split(":")[0]) as picture:
            assert len(painted(picture, COLORS[0])) > 1000


def test_a_model_shows_layouts_of_all_its_types():
    assert show("dining", "--count", 2) == 0
    with Image.open("show.png") as picture:
        assert min(len(painted(picture, color)) for color in COLORS[:2]) > 1000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scene.yaml", "layouts.csv", "--label", "side"], "did you mean sides? valid: "),
        (["scene.yaml", "layouts.csv", "--run", "0"], "--run applies to starts and paths"),
        (["scene.yaml", "layouts.csv", "--count", "0"], "--count is 0; valid: 1 to 36"),
        (["scene.yaml", "--out", "show.gif"], "must end in .png or .svg or .pdf"),
        (["scene.yaml", "--out", "layouts.csv"], "layouts.csv: exists"),
        (["layouts.csv"], "give its scene first"),
        (["attic"], "attic: no such model"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_no_file(rooms, tmp_path, capsys, arguments, message):
    for name in ("scene.yaml", "layouts.csv"):
        (tmp_path / name).write_bytes((rooms / "dining" / name).read_bytes())
    assert show(*arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["layouts.csv", "scene.yaml"]
