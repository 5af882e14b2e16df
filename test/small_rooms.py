"""Scenes made in code, and models for them with the shipped steering."""

from dataclasses import replace

import numpy as np
import shapely

from ppd_ros.layouts.examples import Examples
from ppd_ros.layouts.families import find_arrangements
from ppd_ros.model.file import load_steering
from ppd_ros.model.model import Model
from ppd_ros.scene.footprint import Footprint, Part, box
from ppd_ros.scene.scene import Layouts, ObjectType, Response, Scene
from ppd_ros.shipped import shipped


def kind(name, size, drive="omni", reverse=0.5, symmetry=1):
    """A disc if `size` is a radius, a box if it is a length and a width."""
    part = Part(np.zeros((1, 2)), size) if np.isscalar(size) else Part(box(*size))
    return ObjectType(name, Footprint((part,)), drive, 0.5, 1.2, 1.0, 3.0, reverse, symmetry)


def car(radius=0.75, reverse=0.5):
    """0.55 by 0.3 m, with its rear axle 0.12 m from its tail."""
    footprint = Footprint((Part(box(0.55, 0.3) + np.array([0.155, 0])),))
    return replace(kind("car", 1, "car", reverse), footprint=footprint, min_turning_radius=radius)


def scene_of(*kinds, floor=None, response=None):
    floor = shapely.box(0, 0, 5, 4) if floor is None else floor
    names = tuple(f"{each.name}_{k}" for k, each in enumerate(kinds))
    return Scene("map", floor, names, kinds, (response or Response(),) * len(kinds))


def layouts_of(examples, labels=None):
    examples = np.array(examples, float)
    ids = tuple(map(str, range(len(examples))))
    return Layouts(ids, tuple(labels or [""] * len(examples)), examples)


def model_of(scene, examples, labels=None):
    steering = load_steering(shipped("models/steering.safetensors"))
    layouts = layouts_of(examples, labels)
    arrangements = tuple(find_arrangements(scene, layouts))
    return Model(scene, Examples(layouts, scene.kinds), arrangements, steering=steering)
