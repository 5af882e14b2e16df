"""Messages with the fields of ROS's, as a bag gives them."""

from types import SimpleNamespace as Fields

import numpy as np

from ppd_ros.sensing.rigid import Rigid


def header(frame, stamp=0.0):
    return Fields(frame_id=frame, stamp=Fields(sec=int(stamp), nanosec=round(stamp % 1 * 1e9)))


def scan(ranges, frame="laser", stamp=0.0, **fields):
    step = 2 * np.pi / max(len(ranges), 1)
    usual = {"angle_min": -np.pi, "angle_increment": step, "time_increment": 0.0}
    usual |= {"range_min": 0.1, "range_max": 8.0}
    return Fields(header=header(frame, stamp), ranges=ranges, **usual | fields)


def grid(values, origin=(0.0, 0.0, 0.0), resolution=0.05, frame="map", **size):
    values = np.array(values, np.int8, ndmin=2)
    x, y, z, qx, qy, qz, qw = Rigid.from_planar(*origin)
    corner = Fields(position=Fields(x=x, y=y, z=z), orientation=Fields(x=qx, y=qy, z=qz, w=qw))
    size = {"height": values.shape[0], "width": values.shape[1]} | size
    info = Fields(resolution=resolution, origin=corner, **size)
    return Fields(header=header(frame), info=info, data=values.ravel())
