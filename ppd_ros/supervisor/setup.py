"""What the supervisor's settings mean for the scene and for the controller."""

from __future__ import annotations

import dataclasses

import numpy as np

from ppd_ros.control.controller import Controller, Options
from ppd_ros.model.model import Model
from ppd_ros.scene.scene import Response, Scene
from ppd_ros.supervisor.settings import SupervisorSettings


def with_real_bases(scene: Scene, settings: SupervisorSettings) -> Scene:
    """No real base is ideal, so those that the scene does not calibrate follow the settings."""
    usual = Response(delay=settings.command_delay, lag=settings.motor_lag)
    responses = tuple(usual if own == Response() else own for own in scene.responses)
    return dataclasses.replace(scene, responses=responses)


def aiming_closer(model: Model, accuracy: np.ndarray) -> Model:
    """`model` with tolerances that leave room for poses which are off by `accuracy` [m]."""
    scene, closer = model.scene, {}
    for kind, members in scene.groups.items():
        left = max(kind.position_tolerance - accuracy[members].max(), kind.position_tolerance / 2)
        closer[kind] = dataclasses.replace(kind, position_tolerance=float(left))
    types = tuple(closer[kind] for kind in scene.types)
    return dataclasses.replace(model, scene=dataclasses.replace(scene, types=types))


def make_controller(model: Model, settings: SupervisorSettings, background: bool) -> Controller:
    options = Options(
        period=1 / settings.rate,
        recovery=settings.recovery,
        gain_error=settings.gain_error,
        delay_error=settings.delay_error,
        people_distance=settings.people_distance,
        least_speed=settings.least_speed,
        least_turn_rate=settings.least_turn_rate,
        background=background,
        seed=settings.seed,
    )
    return Controller(model, options)
