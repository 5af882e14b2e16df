"""The launch file, in a colcon workspace."""

import os
from contextlib import ExitStack

import pytest

pytest.importorskip("launch_ros")  # "launch" would find this project's folder of that name
pytest.importorskip("launch_pytest")

import launch_pytest
from ament_index_python.packages import get_packages_with_prefixes
from bench import Bench, Room
from geometry_msgs.msg import TwistStamped
from launch_pytest.actions import ReadyToTest

import launch
from ppd_ros.shipped import shipped

if "ppd_ros" not in get_packages_with_prefixes():
    pytest.skip("needs ppd_ros built by colcon, and sourced", allow_module_level=True)

LAB = f"/lab_{os.getpid()}"
# Every way in which a parameter file can name a real base's topic.
REAL_WIRING = f"""
/**:
  ros__parameters:
    label: sides
    source: {{topic: "{LAB}/{{object}}/pose"}}
    base: {{topic: "{LAB}/{{object}}/cmd_vel"}}
    objects: {{table_1: {{base: {{topic: {LAB}/table_1/cmd_vel, type: TwistStamped}}}}}}
tidy:
  ros__parameters:
    objects.chair_2.base.topic: {LAB}/chair_2/cmd_vel
"""


def described(**arguments):
    source = launch.launch_description_sources.PythonLaunchDescriptionSource(
        str(shipped("launch/tidy.launch.py"))
    )
    include = launch.actions.IncludeLaunchDescription(source, launch_arguments=arguments.items())
    return launch.LaunchDescription([include, ReadyToTest()])


@pytest.fixture
def params_file(private_domain, tmp_path):
    (tmp_path / "real.yaml").write_text(REAL_WIRING)
    return str(tmp_path / "real.yaml")


@launch_pytest.fixture
def simulated(params_file):
    return described(namespace=LAB, params_file=params_file, use_sim_time="true")


@launch_pytest.fixture
def real(params_file, tmp_path):
    return described(
        sim="false",
        model="dining",
        namespace=LAB,
        params_file=params_file,
        record=str(tmp_path / "bag"),
    )


@pytest.mark.launch(fixture=simulated)
def test_the_simulated_room_tidies_itself_and_no_command_reaches_a_real_base(dining):
    with ExitStack() as stack:
        bench = Bench(stack, f"{LAB}/ppd_sim")
        topics = [f"{LAB}/{name}/cmd_vel" for name in dining[0].names]
        leaks = [bench.collect(TwistStamped, topic) for topic in topics]
        bench.wait_for("tidy", saying="sides")
        assert not any(leaks)
        assert not any(bench.node.count_publishers(topic) for topic in topics)


@pytest.mark.launch(fixture=real)
def test_real_objects_wait_for_a_start_and_have_a_watchdog(dining, tmp_path):
    with ExitStack() as stack:
        bench = Bench(stack, LAB)
        room = Room(bench, *dining)
        bench.wait_for("ready")
        bench.wait(lambda: "tidy_watchdog" in bench.node.get_node_names())
        bench.session.spin(1.0)
        assert room.command_count() == 0
        bench.start_run()
        bench.wait_for("tidy", saying="sides")
        assert any((tmp_path / "bag").glob("*.mcap"))
