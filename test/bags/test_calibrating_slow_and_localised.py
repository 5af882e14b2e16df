"""`ppd calibrate` on bases that are driven by hand: slowly, or under a localiser that jumps."""

import numpy as np
import pytest
from staging import EPOCH, pose_message, record, tf_message, twist_message

from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.starter import Seen, starter_scene

STEP, GAIN, DELAY, LAG = 0.05, 0.93, 2, 0.1  # s; forward; steps; s


def drive(speed, distance, localiser_error, seed):
    """Out, back and out again. A localiser errs anew after every 0.25 m, as AMCL does."""
    rng, messages = np.random.default_rng(seed), []
    leg = np.pad(np.full(round(distance / 3 / speed / STEP), speed), 30)
    commands, x, velocity, fixed_at = np.concatenate([leg, -leg, leg]), 0.0, 0.0, np.inf
    for index, command in enumerate(commands):
        time = EPOCH + index * STEP
        messages.append((time, "/a/cmd_vel", twist_message([command, 0, 0])))
        if not localiser_error:
            sensed = [1 + x, 1, 0] + rng.normal(size=3) * [0.002, 0.002, 0.005]
            messages.append((time, "/a/pose", pose_message(time, sensed)))
        else:
            if abs(x - fixed_at) > 0.25:
                fixed_at, error = x, rng.normal(size=2) * localiser_error
            # The wheels take themselves to be ideal, so only the localiser knows the gain.
            origin = [1 + fixed_at - fixed_at / GAIN + error[0], 1 + error[1], 0]
            messages.append((time, "/a/tf", tf_message(time + 1, origin, "map", "odom")))
            messages.append(
                (time, "/a/tf", tf_message(time, [x / GAIN, 0, 0], "odom", "base_link"))
            )
        velocity += (GAIN * commands[index - DELAY] - velocity) * (1 - np.exp(-STEP / LAG))
        x += velocity * STEP
    return messages


@pytest.mark.parametrize(
    ("speed", "distance", "localiser_error", "top_speed"),
    [(0.1, 4, 0, 0.2), (0.02, 2, 0, 0.02), (0.2, 8, 0.03, 0.2)],
)
def test_the_gain_is_given(ppd, tmp_path, speed, distance, localiser_error, top_speed):
    text = starter_scene(Seen("map", {"a": (1, 1, 0)}))
    (path := tmp_path / "scene.yaml").write_text(text.replace("speed: 0.2", f"speed: {top_speed}"))
    ppd("calibrate", record(tmp_path / "bag", drive(speed, distance, localiser_error, 0)), path)
    assert read_scene(path).responses[0].gain == pytest.approx((GAIN, 1, 1), abs=0.025)


def test_a_cars_gains_are_given(ppd, tmp_path):
    """It weaves out and back, and steers less than it is told."""
    text = starter_scene(Seen("map", {"a": (1, 1, 0)}))
    path = tmp_path / "scene.yaml"
    path.write_text(text.replace("drive: diff", "min_turning_radius: 0.4\n    drive: car"))
    speeds = np.concatenate([np.pad(np.full(200, speed), 30) for speed in (0.2, -0.2, 0.2)])
    curvatures = 2 * np.sin(np.arange(len(speeds)) / 30)
    commands = speeds[:, None] * np.column_stack([1 + 0 * speeds, 0 * speeds, curvatures])
    rng, messages, pose, velocity = np.random.default_rng(0), [], np.ones(3), np.zeros(3)
    for index, command in enumerate(commands):
        time, sensed = EPOCH + index * STEP, pose + rng.normal(size=3) * [0.002, 0.002, 0.005]
        messages.append((time, "/a/cmd_vel", twist_message(command)))
        messages.append((time, "/a/pose", pose_message(time, sensed)))
        velocity += ([GAIN, 0, 0.85] * commands[index - DELAY] - velocity) * -np.expm1(-STEP / LAG)
        pose += STEP * velocity[[0, 0, 2]] * [np.cos(pose[2]), np.sin(pose[2]), 1]
    ppd("calibrate", record(tmp_path / "bag", messages), path)
    assert read_scene(path).responses[0].gain == pytest.approx((GAIN, 1, 0.85), abs=0.025)
