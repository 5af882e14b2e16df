"""Layouts, starts and paths files."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from starts_file import write_starts

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import (
    Run,
    append_layout,
    kind_of_table,
    read_layouts,
    read_paths,
    read_starts,
    write_layouts,
    write_paths,
)

SCENE = """\
format: 1
frame: map
room: [[0, 0], [6, 0], [6, 5], [0, 5]]
obstacles: [{circle: {center: [5, 4], radius: 0.3}}]
types:
  box: {footprint: {box: [0.5, 0.5]}, drive: omni,
        max_speed: 1, max_turn_rate: 1, max_accel: 1, max_turn_accel: 1}
objects: {left: box, right: box}
"""
LAYOUTS = """\
layout,label,object,x,y,yaw
0,café,left,1.5,1.25,0.5
0,café,right,3.5,1.25,-3.0
1,wide,right,4.5,2.125,1.0
1,wide,left,0.75,2.0,0.0
"""
POSES = np.array([[[1.5, 1.25, 0.5], [3.5, 1.25, -3]], [[0.75, 2, 0], [4.5, 2.125, 1]]])


@pytest.fixture
def scene(tmp_path):
    (tmp_path / "scene.yaml").write_text(SCENE)
    return read_scene(tmp_path / "scene.yaml")


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return tmp_path / "table.csv"

    return file


def saved_somehow(text, rng):
    """The table in a random dialect, with the clutter that spreadsheets and people add."""

    def maybe():
        return rng.random() < 0.4

    header, *rows = (line.split(",") for line in text.splitlines())
    if maybe():
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    if maybe():
        at = header.index("object")
        rows = [[*row[:at], row[at].upper(), *row[at + 1 :]] for row in rows]
    if maybe():
        header = [{"x": "X (m)", "y": "Y [m]", "yaw": "yaw_rad"}.get(h, h.title()) for h in header]
    elif maybe():
        rows.insert(0, [{"x": "m", "y": "m", "yaw": "rad"}.get(name, "") for name in header])
    if maybe():
        header, rows = [*header, "notes"], [[*row, "moved; by hand, twice"] for row in rows]
    if maybe():
        rows.insert(3, header)
    order = rng.permutation(len(header))
    rows = [[row[column] for column in order] for row in [header, *rows]]
    if maybe():
        rows = [[f" {cell} " for cell in row] for row in rows]
    for clutter in ([], [""] * len(header), ["# checked"]):
        if maybe():
            rows.insert(rng.integers(len(rows) + 1), clutter)
    if maybe():
        rows.insert(0, ["Hall B, x and y as measured"])
    out = io.StringIO()
    csv.writer(
        out,
        delimiter=str(rng.choice([",", ";", "\t"])),
        lineterminator=str(rng.choice(["\n", "\r\n", "\r"])),
        quoting=csv.QUOTE_ALL if maybe() else csv.QUOTE_MINIMAL,
    ).writerows(rows)
    return ("\ufeff" if maybe() else "") + (out.getvalue().rstrip() if maybe() else out.getvalue())


def test_layouts_and_starts_read_the_same_however_they_were_saved(scene, file):
    rng = np.random.default_rng(0)
    for _ in range(200):
        layouts = read_layouts(file(saved_somehow(LAYOUTS, rng)), scene)
        assert (layouts.ids, layouts.labels) == (("0", "1"), ("café", "wide"))
        np.testing.assert_array_equal(layouts.poses, POSES)
        starts = read_starts(file(saved_somehow(LAYOUTS.replace("layout", "run"), rng)), scene)
        np.testing.assert_array_equal([starts["0"], starts["1"]], POSES)


@pytest.mark.parametrize("again", ["CAFÉ", "cafe\u0301", ""])
def test_a_label_may_be_respelled_or_left_out_on_later_rows(scene, file, again):
    text = LAYOUTS.replace("café,right", f"{again},right")
    assert read_layouts(file(text), scene).labels == ("café", "wide")


def test_labels_are_optional(scene, file):
    text = LAYOUTS.replace("label,", "").replace("café,", "").replace("wide,", "")
    assert read_layouts(file(text), scene).labels == ("", "")


@pytest.mark.parametrize("yaw", [3.14, 4.5, 6.28, -6.3, 6, 7.854])
def test_headings_up_to_two_turns_are_radians(scene, file, yaw):
    found = read_layouts(file(LAYOUTS.replace(",0.5\n", f",{yaw}\n")), scene).poses[0, 0, 2]
    assert np.exp(1j * found) == pytest.approx(np.exp(1j * yaw))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("café,left", "café,lift", r"line 2: the scene has no object 'lift'; did you mean left\?"),
        ("wide,left", "wide,right", "line 5: right already has a pose on line 4"),
        ("2.125", "nan", "line 4: y is 'nan'; expected a finite number of metres"),
        ("2.125", "", "line 4: y is empty"),
        (",2.0,0.0\n", "", "line 5: y is empty"),
        ("2.125", "2,125", "line 4: has 7 cells under 6 headings; with decimal commas"),
        ("3.5,1.25", "1.9,1.25", "line 2: in layout '0'.* left .*overlaps or touches right"),
        ("4.5,2.125", "5.9,2.125", "line 4: in layout '1'.* right .*leaves the floor"),
        ("4.5,2.125", "5,4", "right at .5.000, 4.000. leaves the floor"),
        ("4.5,2.125", "45,2.125", "leaves the room, which spans x 0 to 6 and y 0 to 5 m"),
        (",1.0\n", ",90\n", "line 4: yaw 90 looks like degrees"),
        (",1.0\n", ",-179.6\n", "yaw -179.6 looks like degrees"),
        (",1.0\n", ",10\n", "yaw 10 looks like degrees"),
        (",yaw", ",yaw (deg)", "line 1: yaw is in degrees; convert it to radians"),
        (",x,", ",x_mm,", "line 1: x is in millimetres; convert it to metres"),
        (",yaw", ",theta", "line 1: .*lacks yaw"),
        (",label,", ",lable,", "unknown column 'lable'; did you mean label"),
        (",label,", ",x,", "the column x is given twice"),
        ("wide,left", "deep,left", "line 5: layout '1' is labelled both 'wide' and 'deep'"),
        ("1,wide,left", ",wide,left", "line 5: layout is empty"),
        (LAYOUTS, "", "is empty"),
        (LAYOUTS, "layout,object,x,y,yaw\n", "has a header but no rows"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_with_its_file_and_line(scene, file, old, new, message):
    assert old in LAYOUTS
    with pytest.raises(PpdError, match=f"table.csv.*{message}"):
        read_layouts(file(LAYOUTS.replace(old, new)), scene)


@pytest.mark.parametrize(("scale", "unit"), [(1000, "millimetres"), (100, "centimetres")])
def test_positions_in_small_units_are_called_that(scene, tmp_path, scale, unit):
    write_starts(tmp_path / "starts.csv", scene, {"0": POSES[0] * [scale, scale, 1]})
    with pytest.raises(PpdError, match=f"line 2: the position .* looks like .*{unit}"):
        read_starts(tmp_path / "starts.csv", scene)


def test_a_file_past_the_size_limit_is_refused_unread(scene, tmp_path):
    with open(tmp_path / "huge.csv", "wb") as huge:
        huge.truncate(201_000_000)
    with pytest.raises(PpdError, match="is 201.0 MB; the limit .* is 200 MB"):
        read_layouts(tmp_path / "huge.csv", scene)


def test_a_damaged_table_is_read_or_refused_in_one_line(scene, file):
    rng = np.random.default_rng(1)
    intruders = ["", ",", ";", '"', "\n", "\r", "\0", "#", "-", "e300", "e999", " ", "x", "9"]
    refusals = []
    for _ in range(600):
        damaged = list(LAYOUTS)
        for place in rng.integers(len(damaged), size=2):
            damaged[place] = intruders[rng.integers(len(intruders))]
        try:
            poses = read_layouts(file("".join(damaged)), scene).poses
            assert (np.isfinite(poses).all(axis=2) | np.isnan(poses).all(axis=2)).all()
        except PpdError as error:
            refusals.append(str(error))
    assert len(refusals) > 300
    assert [text for text in refusals if "table.csv" not in text or "\n" in text] == []


def test_absent_objects_need_no_rows_and_are_in_nobodys_way(scene, file):
    text = "run,object,x,y,yaw\na,left,1,1,0\nb,left,1,1,0\nb,right,1,1,0\n"
    for poses in read_starts(file(text), scene, absent=["right"]).values():
        np.testing.assert_array_equal(poses, [[1, 1, 0], [np.nan] * 3])
    with pytest.raises(PpdError, match="run 'a' has no pose for right"):
        read_starts(file(text), scene)
    with pytest.raises(PpdError, match="no object 'rihgt'; did you mean right"):
        read_starts(file(text), scene, absent=["rihgt"])


def test_text_that_a_spreadsheet_would_run_is_never_written(scene, file, tmp_path):
    with pytest.raises(PpdError, match="line 2: a spreadsheet would run the run '=1\\+1'"):
        read_starts(file("run,object,x,y,yaw\n=1+1,left,1,1,0\n"), scene, absent=["right"])
    with pytest.raises(PpdError, match="a spreadsheet would run the label"):
        append_layout(tmp_path / "new.csv", scene, "@SUM(A1)", POSES[0])


def test_paths_come_back_to_five_decimals(scene, tmp_path):
    rng = np.random.default_rng(2)
    runs = {
        name: Run(np.arange(count) * 0.05, rng.uniform(-200, 200, (count, 2, 3)))
        for name, count in [("10", 700), ('50% "full", or so', 2), ("#2", 31)]
    }
    runs["#2"].poses[:, 0] = np.nan
    write_paths(tmp_path / "paths.csv", scene, runs)
    again = read_paths(tmp_path / "paths.csv", scene)
    assert list(again) == list(runs)
    for name, run in runs.items():
        np.testing.assert_allclose(again[name].times, run.times, atol=5e-6)
        np.testing.assert_allclose(again[name].poses, run.poses, atol=5e-6, rtol=0)
    with open(tmp_path / "paths.csv", newline="") as lines:
        assert len(list(csv.DictReader(lines))) == 2 * 702 + 31


def test_each_table_is_known_by_its_header(scene, file, tmp_path):
    write_layouts(tmp_path / "layouts", scene, read_layouts(file(LAYOUTS), scene))
    write_starts(tmp_path / "starts", scene, {"0": POSES[0]})
    write_paths(tmp_path / "paths", scene, {"0": Run(np.arange(2.0), POSES)})
    for kind in ("layouts", "starts", "paths"):
        assert kind_of_table(tmp_path / kind) == kind
    np.testing.assert_array_equal(read_layouts(tmp_path / "layouts", scene).poses, POSES)


def test_appending_keeps_every_byte_of_any_dialect(scene, file):
    rng = np.random.default_rng(3)
    for _ in range(60):
        text = saved_somehow(LAYOUTS, rng)
        path = file(text)
        assert append_layout(path, scene, 'tea, "high"', POSES[0] + 0.125) == "2"
        assert path.read_bytes().startswith(text.encode())
        layouts = read_layouts(path, scene)
        assert layouts.labels == ("café", "wide", 'tea, "high"')
        np.testing.assert_allclose(layouts.poses, [*POSES, POSES[0] + 0.125])


def test_appended_rows_follow_the_files_dialect(scene, file):
    path = file(LAYOUTS.replace(",", ";").replace(".", ",").replace("\n", "\r\n"))
    append_layout(path, scene, "tea", POSES[0])
    assert path.read_bytes().endswith(b"\r\n2;tea;right;3,50000;1,25000;-3,00000\r\n")


@pytest.mark.parametrize(
    ("text", "poses", "message"),
    [
        (LAYOUTS, POSES[0][[0, 0]], "left .*overlaps or touches right"),
        (LAYOUTS, POSES[0] * [[1], [np.nan]], "no pose for right"),
        (LAYOUTS.replace("left", "sofa"), POSES[0], "no object 'sofa'"),
        ("layout,object,x,y,yaw\n", POSES[0], "no column for the label 'tea'"),
        (SCENE, POSES[0], "expected a header"),
    ],
    ids=["overlap", "unseen", "another room", "no labels", "another kind"],
)
def test_a_refused_layout_leaves_the_file_alone(scene, file, text, poses, message):
    path = file(text)
    with pytest.raises(PpdError, match=message):
        append_layout(path, scene, "tea", poses)
    assert path.read_bytes() == text.encode()


def test_simultaneous_appends_to_a_new_file_all_arrive(scene, tmp_path):
    path = tmp_path / "new.csv"
    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(lambda _: append_layout(path, scene, "", POSES[0]), range(12)))
    assert sorted(ids, key=int) == list(read_layouts(path, scene).ids) == [*map(str, range(12))]


def test_every_shipped_room_reads(rooms):
    folders = sorted(rooms.iterdir())
    assert len(folders) >= 6
    for folder in folders:
        assert read_layouts(folder / "layouts.csv", read_scene(folder / "scene.yaml")).ids


def test_rows_that_are_commented_out_are_not_read(scene, file):
    layouts = read_layouts(file(LAYOUTS.replace("\n1,", "\n#1,")), scene)
    np.testing.assert_array_equal(layouts.poses, POSES[:1])
    with pytest.raises(PpdError, match="no rows.*begins with # is a comment"):
        read_layouts(file(LAYOUTS.replace("\n1,", "\n#1,").replace("\n0,", "\n# 0,")), scene)


@pytest.mark.parametrize("closing", ["", ',a 12" gap', "x" * 200_000], ids=len)
def test_a_quotation_mark_left_open_loses_no_layout(scene, file, closing):
    text = LAYOUTS.replace("yaw\n", "yaw,note\n").replace("-3.0\n", '-3.0,"best so far\n')
    with pytest.raises(PpdError, match="table.csv, line 3: a quotation mark is left open"):
        read_layouts(file(text.rstrip() + closing), scene)
    closed = read_layouts(file(text.replace("so far\n", 'so far,\nby a mile"\n')), scene)
    np.testing.assert_array_equal(closed.poses, POSES)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",,,m,m,deg", "yaw is in degrees"),
        (",,,,,(°)", "yaw is in degrees"),
        ("#,,,[cm],[cm],[rad]", "x is in centimetres"),
        (",,,m,ft,rad", "y is in ft"),
        ("layout,label,object,x (m),y (m),yaw (deg)", "yaw is in degrees"),
    ],
)
def test_a_unit_under_the_header_counts_as_one_in_it(scene, file, row, message):
    with pytest.raises(PpdError, match=f"table.csv, line 2: {message}"):
        read_layouts(file(LAYOUTS.replace("yaw\n", f"yaw\n{row}\n")), scene)


def test_a_copied_block_with_a_rule_and_numbers_as_floats_reads_the_same(scene, file):
    text = LAYOUTS.replace("\n0,", "\n0.0,").replace("\n1,", "\n1.0,")
    text = text.replace("yaw\n", "yaw\n-,-,-,-,-,-\n")
    layouts = read_layouts(file(f"```csv\n{text}```\n"), scene)
    assert layouts.ids == ("0", "1")
    np.testing.assert_array_equal(layouts.poses, POSES)


def test_a_layout_may_leave_objects_out_also_when_it_is_added(scene, file):
    path = file(LAYOUTS.replace("1,wide,left,0.75,2.0,0.0\n", ""))
    append_layout(path, scene, "one", POSES[0], absent=["right"])
    missing = np.isnan(read_layouts(path, scene).poses[..., 0])
    assert missing.tolist() == [[False, False], [True, False], [False, True]]
