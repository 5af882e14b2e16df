"""Robots of 33 mm that drive at 1 cm/s, for which every length and time of furniture is wrong."""

from dataclasses import replace

import numpy as np
import shapely
from small_rooms import kind, model_of, scene_of

from ppd_ros.control.controller import Options
from ppd_ros.scene.overlap import least_gap
from ppd_ros.simulation.runs import simulate

LIMITS = {"max_speed": 0.01, "max_turn_rate": 0.7, "max_accel": 0.1, "max_turn_accel": 10.0}
BOT = replace(kind("bot", 0.0165, "diff", reverse=0.01), position_tolerance=0.01, **LIMITS)
SCENE = replace(scene_of(*[BOT] * 4, floor=shapely.box(0, 0, 1, 1)), clearance=0.005)
ROW = np.array([[x, 0.5, np.pi / 2] for x in (0.35, 0.45, 0.55, 0.65)])
START = np.array([[0.25, 0.54, -1.4], [0.38, 0.6, -1.6], [0.62, 0.35, 3.0], [0.6, 0.7, -0.2]])


def test_slow_robots_are_given_the_time_that_they_need():
    (outcome,) = simulate(model_of(SCENE, [ROW]), START[None], Options())
    assert outcome.tidy, outcome.reason
    apart = np.linalg.norm(outcome.run.poses[-1, :, None, :2] - ROW[:, :2], axis=-1)
    assert apart.min(axis=0).max() < 0.01 and least_gap(SCENE, outcome.run.poses) > 0
