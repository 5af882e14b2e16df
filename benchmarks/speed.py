"""How long the controller and training take, on one core.

    python benchmarks/speed.py

Times are this process's CPU time, so that other load on the machine changes them little.
"""

import time
from dataclasses import replace

import numpy as np
import shapely
import torch
from shapely import affinity

from ppd_ros.control.controller import Controller, Options
from ppd_ros.control.sensed import Sensed
from ppd_ros.model.arrangements import find_arrangements
from ppd_ros.model.destination import DestinationNetwork
from ppd_ros.model.file import load_model
from ppd_ros.physics import simulator
from ppd_ros.physics.drives import Drives
from ppd_ros.scene.scene import Layouts
from ppd_ros.shipped import find_model
from ppd_ros.simulation.messes import messes
from ppd_ros.training.pretraining import make_trainer

STEPS = 150


def tiled(model, across, along):
    """Copies of a room side by side, as one open floor with the same density of objects."""
    scene = model.scene
    size = np.ptp(np.reshape(scene.floor.bounds, (2, 2)), axis=0)
    shifts = np.array([[i, j] for i in range(across) for j in range(along)]) * size
    floor = shapely.union_all([affinity.translate(scene.floor, *shift) for shift in shifts])
    names = tuple(f"{name}_{k}" for k in range(len(shifts)) for name in scene.names)
    copies = {field: getattr(scene, field) * len(shifts) for field in ("types", "responses")}
    scene = replace(scene, floor=floor, names=names, **copies)
    layout = np.concatenate([model.arrangements[0].mean + [*shift, 0] for shift in shifts])
    found = tuple(find_arrangements(scene, Layouts(("0",), ("",), layout[None])))
    return replace(model, scene=scene, arrangements=found, destination=DestinationNetwork(found))


def control(model):
    """The time [ms] to start a run, and the median and 99th percentile of a step."""
    scene = model.scene
    controller, drives = Controller(model, Options()), Drives(scene.types, scene.responses)
    starts, steps = [], []
    for poses in messes(scene, np.array([model.arrangements[0].mean] * 3), seed=0):
        velocities, began = np.zeros_like(poses), time.process_time()
        controller.start(poses[None])
        starts.append(time.process_time() - began)
        for _ in range(STEPS):
            began = time.process_time()
            commands = controller.step(Sensed(poses[None], velocities[None]))[0]
            steps.append(time.process_time() - began)
            poses, velocities = drives.advance(poses, velocities, commands, 0.05)
    return 1e3 * np.array([max(starts), *np.percentile(steps, [50, 99])])


def share_of_simulator(network, updates=40):
    """The time [ms] of a pretraining update, and D's share of it, forward and backward."""
    spent = [0.0]

    def timed(function):
        def wrapper(*arguments):
            began = time.process_time()
            result = function(*arguments)
            spent[0] += time.process_time() - began
            return result

        return staticmethod(wrapper)

    trainer = make_trainer(network, np.random.default_rng(0))
    for _ in range(updates):  # until every stream has its rooms
        trainer.update(0.0)
    step = simulator._Step
    step.forward, step.backward = timed(step.forward), timed(step.backward)
    began = time.process_time()
    for _ in range(updates):
        trainer.update(0.0)
    total = time.process_time() - began
    return 1e3 * total / updates, spent[0] / total


def main():
    torch.set_num_threads(1)
    classroom, hall = (load_model(find_model(name)) for name in ("classroom", "hall"))
    for model in (classroom, hall, tiled(hall, 2, 5)):
        start, median, worst = control(model)
        count = len(model.scene.names)
        print(f"{count} objects: start {start:.0f} ms; step {median:.1f} ms, 99% in {worst:.1f} ms")
    update, share = share_of_simulator(hall.steering)
    print(f"pretraining: {update:.0f} ms an update, {share:.0%} of it in D")


if __name__ == "__main__":
    main()
