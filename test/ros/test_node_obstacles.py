"""Scans and grids over DDS, and what becomes of them in a recording."""

import json
import re

import numpy as np
import pytest
import shapely

pytest.importorskip("rclpy")

from bench import Room
from nav_msgs.msg import MapMetaData, OccupancyGrid
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from ppd_ros.cli.main import main
from ppd_ros.ros.session import LATCHED
from ppd_ros.simulation.lidars import Box


def test_obstacles_are_drawn_recorded_and_judged_and_bad_input_moves_nothing(
    bench, dining, tmp_path, capsys
):
    scene, mess = dining
    outlines = [kind.footprint.outline(pose) for kind, pose in zip(scene.types, mess, strict=True)]
    free = scene.floor.buffer(-0.3) - shapely.union_all(outlines).buffer(0.3)
    spot = shapely.shortest_line(free, shapely.Point(scene.bounds[0])).coords[0]
    box = shapely.Point(spot).buffer(0.1).envelope
    node = bench.start_node("tidy_node", model="dining", record=tmp_path / "bag")
    room = Room(bench, scene, mess, [Box(box)])
    drawn = bench.collect(MarkerArray, "tidy/obstacles", LATCHED)
    bench.wait(lambda: drawn and drawn[-1].markers[0].points)
    corners = shapely.multipoints([(at.x, at.y) for at in drawn[-1].markers[0].points])
    assert corners.within(box.buffer(0.1))

    zones = bench.node.create_publisher(OccupancyGrid, "tidy/keep_out", LATCHED)
    huge = MapMetaData(resolution=0.05, width=40_000, height=25_000)
    zones.publish(OccupancyGrid(header=Header(frame_id=scene.frame), info=huge))
    bench.wait_for("waiting", saying="1,000,000,000 cells")
    assert not bench.remote.trigger("start").success and not room.command_count()
    zones.publish(OccupancyGrid())
    bench.start_run()
    bench.wait_for("tidy")
    bench.wait_for_silence(room)
    bench.session.spin(1.0)
    node.terminate()
    bench.finish(node)

    main(["evaluate", str(tmp_path / "bag"), "--model", "dining", "--json"])
    assert json.loads(capsys.readouterr().out)["runs"][0]["tidy"]


def test_doctor_finds_a_lidar_that_is_turned_and_one_that_never_speaks(bench, dining, tmp_path):
    scene, mess = dining
    room = Room(bench, scene, mess, [Box(shapely.box(-9, -9, -8, -8))])
    room.simulated.blind.add(2)
    (path := tmp_path / "room.yaml").write_text(
        "/**: {ros__parameters: {objects.chair_1.scan.mount: [0.0, 0.0, 1.0]}}"
    )
    options = "--model", "dining", "--params-file", path, "--namespace", bench.namespace
    status, output = bench.finish(bench.ppd("doctor", *options, "--seconds", 2))
    (advice,) = re.findall(r"set objects.(\w+).scan.mount to (\[.*\])", output)
    assert status == 1 and advice[0] == "chair_1" and "no scan has come on chair_2/scan" in output
    assert np.abs(json.loads(advice[1])).max() < 0.04
