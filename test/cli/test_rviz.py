import subprocess
import sys

from ppd_ros.shipped import shipped


def rviz(folder, *arguments):
    """Runs the command with only `folder` to find programs in."""
    command = [sys.executable, "-m", "ppd_ros.cli.main", "rviz", *map(str, arguments)]
    return subprocess.run(command, env={"PATH": str(folder)}, capture_output=True, text=True)


def test_rviz_gets_the_scenes_frame_and_the_launch_files_arguments(tmp_path, rooms):
    (tmp_path / "rviz2").symlink_to("/bin/echo")
    scene = (rooms / "dining" / "scene.yaml").read_text().replace("frame: map", "frame: lab")
    (tmp_path / "scene.yaml").write_text(scene)
    shown = rviz(tmp_path, tmp_path / "scene.yaml", "--ros-args", "-r", "__ns:=/hall")
    assert shown.stdout == f"-d {shipped('config/tidy.rviz')} -f lab --ros-args -r __ns:=/hall\n"


def test_a_missing_rviz_gives_one_message(tmp_path):
    refused = rviz(tmp_path, "dining")
    assert refused.returncode == 2 and refused.stderr.startswith("ppd rviz: rviz2 cannot be")
