"""Outputs never cost the user a file."""

import os
import subprocess
import sys

import pytest

from ppd_ros.errors import PpdError
from ppd_ros.scene.output import check_output, new_file

PATHS = "run,time,object,x,y,yaw\n"


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "out.csv").write_text(PATHS)
    with pytest.raises(KeyboardInterrupt), new_file(tmp_path / "out.csv") as draft:
        draft.write_text(PATHS + "half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", PATHS)]


def test_an_earlier_output_is_replaced_through_its_link_with_its_permissions(tmp_path):
    (tmp_path / "real.csv").write_text(PATHS)
    (tmp_path / "real.csv").chmod(0o640)
    (tmp_path / "link.csv").symlink_to("real.csv")
    check_output(tmp_path / "link.csv", "paths")
    with new_file(tmp_path / "link.csv") as draft:
        draft.write_text(PATHS + "new")
    assert (tmp_path / "real.csv").read_text() == PATHS + "new"
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("text", ["format: 1\n", "layout,object,x,y,yaw\n", "run,object,x,y,yaw\n"])
def test_a_file_of_another_kind_is_never_replaced(tmp_path, text):
    (tmp_path / "mine").write_text(text)
    with pytest.raises(PpdError, match="mine: exists, and is not an earlier output"):
        check_output(tmp_path / "mine", "paths")
    with pytest.raises(PpdError, match="mine: exists"), new_file(tmp_path / "mine") as draft:
        draft.write_text(PATHS)
    assert (tmp_path / "mine").read_text() == text


def test_an_input_is_refused_under_any_name(tmp_path):
    (tmp_path / "in.csv").write_text(PATHS)
    (tmp_path / "alias.csv").hardlink_to(tmp_path / "in.csv")
    with pytest.raises(PpdError, match="is an input"):
        check_output(tmp_path / "alias.csv", "paths", inputs=[None, tmp_path / "in.csv"])


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "is a folder"), ("none/out.csv", "there is no folder"), ("x" * 300, "cannot be written")],
    ids=["folder", "no folder", "long name"],
)
def test_what_cannot_be_written_is_refused_early(tmp_path, name, message):
    with pytest.raises(PpdError, match=message):
        check_output(tmp_path / name)


def test_a_kill_while_writing_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out.csv").write_text(PATHS)
    script = (
        "import os, sys; from ppd_ros.scene.output import new_file\n"
        "with new_file(sys.argv[1], edit=True) as draft:\n"
        "    draft.write_text('half'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "out.csv"]).returncode == -9
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", PATHS)]


def test_a_file_system_with_no_unnamed_files_is_written_to_as_well(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)  # fails as it does on an old kernel
    with new_file(tmp_path / "out.csv") as draft:
        draft.write_text(PATHS)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", PATHS)]
