from importlib.util import find_spec

import numpy as np
import pytest

pytest.importorskip("rclpy")

from ppd_ros.errors import PpdError
from ppd_ros.ros.ackermann import steering_angle
from ppd_ros.ros.bases import BaseLink
from ppd_ros.supervisor.parameters import BaseSettings


@pytest.mark.parametrize(
    ("speed", "turn_rate", "degrees"), [(0.5, 1, 45), (-0.5, -1, 45), (-0.5, 1, -45), (0, 0, 0)]
)
def test_the_wheels_point_into_the_turn_in_either_gear(speed, turn_rate, degrees):
    assert np.degrees(steering_angle(speed, turn_rate, wheelbase=0.5)) == pytest.approx(degrees)


@pytest.mark.skipif(bool(find_spec("ackermann_msgs")), reason="it is installed")
def test_the_package_is_named_where_it_is_missing(bench):
    with pytest.raises(PpdError, match="needs the ROS package ackermann_msgs"):
        BaseLink(bench.node, BaseSettings("drive", "AckermannDriveStamped", 0.3))
