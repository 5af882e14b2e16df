"""How bases turn commands into motion: limits, gain, lag, acceleration and kinematics.

Velocities and commands are in the body frame: forward [m/s], left [m/s], turn [rad/s].
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
import warp as wp

from ppd_ros.physics.launch import launch, records
from ppd_ros.scene.scene import ObjectType, Response

LEAST_CHANGE = 0.05  # of its top speed that a car is asked to gain at once, so that it sets off


@wp.struct
class Base:
    omni: int
    max_speed: float
    max_reverse_speed: float
    max_turn_rate: float
    max_accel: float
    max_turn_accel: float
    gain: wp.vec3
    lag: float
    min_turning_radius: float  # 0 unless it is a car


def base_records(
    types: Sequence[ObjectType], responses: Sequence[Response], device: torch.device
) -> wp.array:
    limits = ("max_speed", "max_reverse_speed", "max_turn_rate", "max_accel", "max_turn_accel")
    return records(
        Base,
        device,
        omni=[kind.drive == "omni" for kind in types],
        gain=[response.gain for response in responses],
        lag=[response.lag for response in responses],
        min_turning_radius=[kind.min_turning_radius for kind in types],
        **{limit: [getattr(kind, limit) for kind in types] for limit in limits},
    )


@wp.func
def planar(v: wp.vec3) -> wp.vec2:
    return wp.vec2(v[0], v[1])


@wp.func
def rotated(v: wp.vec2, angle: float) -> wp.vec2:
    cos, sin = wp.cos(angle), wp.sin(angle)
    return wp.vec2(cos * v[0] - sin * v[1], sin * v[0] + cos * v[1])


@wp.func
def capped(v: wp.vec3, planar_limit: float, turn_limit: float) -> wp.vec3:
    # The limit is inside the root, which has no gradient at zero.
    scale = planar_limit / wp.sqrt(wp.max(v[0] * v[0] + v[1] * v[1], planar_limit * planar_limit))
    return wp.vec3(v[0] * scale, v[1] * scale, wp.clamp(v[2], -turn_limit, turn_limit))


@wp.func
def is_car(base: Base) -> bool:
    return base.min_turning_radius > 0.0


@wp.func
def steered(base: Base, v: wp.vec3) -> wp.vec3:
    """`v` with no more turn than its speed gives at full lock: |ω| ≤ |v| / R."""
    if not is_car(base):
        return v
    most = wp.abs(v[0]) / base.min_turning_radius
    return wp.vec3(v[0], v[1], wp.clamp(v[2], -most, most))


@wp.func
def eased(base: Base, velocity: wp.vec3, command: wp.vec3, period: float) -> wp.vec3:
    """A car's `command` on the same arc, at a speed that it can follow from its `velocity`.

    Otherwise its turn rate would get there before its speed, and it would leave that arc.
    """
    change = wp.max(base.max_accel * (period + base.lag), LEAST_CHANGE * base.max_speed)
    now = velocity[0] / base.gain[0]
    speed = wp.clamp(command[0], now - change, now + change)
    if speed * command[0] <= 0.0 or (now * command[0] < 0.0 and wp.abs(now) > 0.2 * change):
        return wp.vec3()  # it stops before it changes gear
    return command * (speed / command[0])


@wp.func
def limited(base: Base, command: wp.vec3) -> wp.vec3:
    """The nearest thing to `command` that the base may be asked for."""
    forward = wp.max(command[0], -base.max_reverse_speed)
    wanted = wp.vec3(forward, command[1] * float(base.omni), command[2])
    return steered(base, capped(wanted, base.max_speed, base.max_turn_rate))


@wp.func
def respond(base: Base, velocity: wp.vec3, command: wp.vec3, dt: float) -> wp.vec3:
    """The velocity after following `command` for `dt`."""
    target = wp.cw_mul(limited(base, command), base.gain)
    change = (target - velocity) * (1.0 - wp.exp(-dt / wp.max(base.lag, 1.0e-6)))
    dt_or_tiny = wp.max(dt, 1.0e-9)
    possible = capped(change, base.max_accel * dt_or_tiny, base.max_turn_accel * dt_or_tiny)
    return steered(base, velocity + possible)


@wp.func
def moved(pose: wp.vec3, before: wp.vec3, after: wp.vec3, dt: float) -> wp.vec3:
    """The pose after `dt` in which the velocity goes evenly from `before` to `after`."""
    step = (before + after) * (0.5 * dt)
    shift = rotated(planar(step), pose[2] + 0.5 * step[2])
    return pose + wp.vec3(shift[0], shift[1], step[2])


@wp.kernel
def drive(
    bases: wp.array[Base],
    dt_in: wp.array[float],
    poses_in: wp.array[wp.vec3],
    velocities_in: wp.array[wp.vec3],
    commands_in: wp.array[wp.vec3],
    poses_out: wp.array[wp.vec3],
    velocities_out: wp.array[wp.vec3],
) -> None:
    i = wp.tid()
    velocity = respond(bases[i], velocities_in[i], commands_in[i], dt_in[i])
    poses_out[i] = moved(poses_in[i], velocities_in[i], velocity, dt_in[i])
    velocities_out[i] = velocity


@wp.kernel(enable_backward=False)
def limit(
    bases: wp.array[Base], commands_in: wp.array[wp.vec3], commands_out: wp.array[wp.vec3]
) -> None:
    i = wp.tid()
    commands_out[i] = limited(bases[i], commands_in[i])


@wp.kernel(enable_backward=False)
def ease(
    bases: wp.array[Base],
    period: float,
    velocities_in: wp.array[wp.vec3],
    commands: wp.array[wp.vec3],
) -> None:
    i = wp.tid()
    if is_car(bases[i]):
        commands[i] = limited(bases[i], eased(bases[i], velocities_in[i], commands[i], period))


class Drives:
    """Bases on their own, with nothing to bump into, for NumPy arrays (objects, 3)."""

    def __init__(self, types: Sequence[ObjectType], responses: Sequence[Response]) -> None:
        self._bases = base_records(types, responses, torch.device("cpu"))

    def advance(
        self,
        poses: np.ndarray,
        velocities: np.ndarray,
        commands: np.ndarray,
        dt: float | np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The poses and velocities after `dt` [s]. Commands act at once: callers queue them."""
        # Only the step is single precision, so that a distant origin costs no accuracy.
        headings = (poses * [0, 0, 1]).astype(np.float32)
        times = np.full(len(poses), dt)
        inputs = [_single(values) for values in (times, headings, velocities, commands)]
        after, speeds = torch.empty(len(poses), 3), torch.empty(len(poses), 3)
        launch(drive, len(poses), self._bases, *inputs, after, speeds)
        return poses + (after.numpy() - headings), speeds.numpy().astype(float)

    def limit(self, commands: np.ndarray) -> np.ndarray:
        """`commands`, cut to what each base may be asked for."""
        result = torch.empty(len(commands), 3)
        launch(limit, len(commands), self._bases, _single(commands), result)
        return result.numpy().astype(float)

    def ease(self, commands: np.ndarray, velocities: torch.Tensor, period: float) -> np.ndarray:
        """`commands`, with each car's `eased`."""
        result = _single(commands)
        launch(ease, len(commands), self._bases, period, velocities, result)
        return result.numpy().astype(float)


def _single(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.array(values, np.float32))
