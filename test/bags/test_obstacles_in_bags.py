"""Recorded scans give steady obstacles, and recorded obstacles count in `evaluate`."""

import json

import numpy as np
import pytest
import shapely
from small_rooms import kind
from staging import EPOCH, TYPES, Stage, record

from ppd_ros.bags.playback import pose_handlers, timed
from ppd_ros.bags.reader import open_bag
from ppd_ros.obstacles.settings import ScanSettings, Senses
from ppd_ros.scene.scene import Response, Scene
from ppd_ros.sensing.messages import read_twist
from ppd_ros.sensing.source_settings import SourceSettings
from ppd_ros.supervisor.supervisor import Supervisor

# Gazebo's turtlebot3_world has nine pillars of 15 cm radius. The scene here has none of them.
PILLARS = shapely.buffer(shapely.points(1.1 * (np.indices((3, 3)).reshape(2, -1).T - 1)), 0.15)


def test_a_turtlebots_scans_give_the_pillars_and_nothing_that_moves(shared):
    floor = shapely.box(-2.3, -1.6, 2.3, 1.6) & shapely.Point(0, 0).buffer(2.3)
    scene = Scene("odom", floor, ("walker",), (kind("waffle", 0.22, "diff"),), (Response(),))
    source, senses = SourceSettings("odometry", "/odom"), Senses(scans=(ScanSettings("/scan"),))
    supervisor = Supervisor(scene, None, None, [source], senses=senses)
    layer, sent, due, layers, people = supervisor.obstacles, np.zeros((1, 3)), 0.0, [], 0
    with open_bag(shared / "data" / "bags" / "turtlebot3_walker") as bag:
        handlers = pose_handlers(bag, supervisor.sources)
        for topic, _, now, data, _ in timed(bag, {*handlers, "/scan", "/cmd_vel"}):
            if topic == "/scan":
                layer.receive(topic, bag.decode(topic, data), now)
            elif topic == "/cmd_vel":
                sent = np.array([read_twist(bag.decode(topic, data))])
            else:
                handlers[topic](data, now)
            if now > due:
                due = now + 0.045
                supervisor.step(now, sent)
                layers.append(shapely.union_all([each.shape for each in layer.each]))
                people += len(supervisor.people)
    known = shapely.intersects(np.array(layers)[:, None], shapely.buffer(PILLARS, 0.03))
    assert known[-1].all() and not (known[:-1] & ~known[1:]).any()
    assert shapely.union_all(layers).within(shapely.union_all(PILLARS).buffer(0.12))
    assert not people


def test_driving_through_a_recorded_obstacle_is_a_contact_while_it_is_there(
    ppd, dining, examples, tmp_path
):
    pytest.importorskip("rclpy")
    from geometry_msgs.msg import Point
    from rclpy.serialization import serialize_message
    from visualization_msgs.msg import Marker, MarkerArray

    def drawn(time, ends):
        marker = Marker(ns="obstacles", points=[Point(x=x, y=y) for x, y in ends])
        data = serialize_message(MarkerArray(markers=[marker]))
        message = TYPES.deserialize_cdr(data, "visualization_msgs/msg/MarkerArray")
        return EPOCH + time, "/tidy/obstacles", message

    stage = Stage(dining.names)
    tidy = examples.poses[np.linalg.norm(examples.poses[:, 0, :2] - [3.2, 2.5], axis=1).argmin()]
    path = stage.run(tidy, [1])
    layers = [drawn(0.1, path[[300, 310], 1, :2].tolist()), drawn(stage.now, [])]
    stage.run(tidy, [1])
    bag = record(tmp_path, sorted(stage.messages() + layers, key=lambda row: row[0]))
    first, second = json.loads(ppd("evaluate", bag, "--model", "dining", "--json"))["runs"]
    assert "chair_1 touches a sensed obstacle" in json.dumps(first) and second["success"]
