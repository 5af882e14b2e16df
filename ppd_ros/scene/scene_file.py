"""Scenes on disk: `scene.yaml` as users write it, and the resolved text kept in model files."""

from __future__ import annotations

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ppd_ros.errors import PpdError
from ppd_ros.scene.centimetres import refuse_centimetres
from ppd_ros.scene.document import Entry, Quantity, read_document
from ppd_ros.scene.footprint import Footprint, Part
from ppd_ros.scene.scene import ObjectType, Response, Scene
from ppd_ros.scene.shapes import (
    MAX_REGIONS,
    ROUNDING,
    SMALL_UNITS,
    read_footprint,
    read_outline,
    read_region,
)
from ppd_ros.scene.text import alternatives, quoted

FORMAT = 1
MAX_OBJECTS = 10_000
MAX_SYMMETRY = 360
OBJECT_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9])*")  # what ROS 2 allows as part of a topic

# The upper ends lie beyond any indoor base, and below most values in the mistaken unit.
LIMITS = {
    "max_speed": Quantity("m/s", 0.001, 10.0, f"{SMALL_UNITS} a second"),
    "max_turn_rate": Quantity("rad/s", 0.001, 14.0, "degrees a second"),
    "max_accel": Quantity("m/s²", 0.001, 100.0, f"{SMALL_UNITS} a second squared"),
    "max_turn_accel": Quantity("rad/s²", 0.001, 100.0, "degrees a second squared"),
}
TOLERANCES = {
    "position": Quantity("m", 0.001, 2.0, SMALL_UNITS),
    "yaw": Quantity("rad (5 degrees are 0.087)", 0.001, 0.99, "degrees"),
}
TURNING_RADIUS = Quantity("m", 0.05, 15.0, SMALL_UNITS)
CLEARANCE = Quantity("m", 0.0, 2.0, SMALL_UNITS)
GAIN = Quantity("", 0.1, 10.0, "a percentage")
DURATION = Quantity("s", 0.0, 2.0, "milliseconds")


def read_scene(path: str | Path) -> Scene:
    """The scene in a YAML file, checked throughout."""
    document = read_document(path)
    fields = document.fields(
        ("format", "frame", "types", "objects"),
        ("room", "map", "obstacles", "clearance", "bases", "units"),
    )
    fields["format"].choice([str(FORMAT)])
    frame = fields["frame"].text().lstrip("/")
    if not frame or any(character.isspace() for character in frame):
        raise fields["frame"].error(f"{quoted(frame)} is not a frame's name, such as map")
    objects = _objects(fields["objects"], fields["types"])
    responses = _responses(fields["bases"], list(objects)) if "bases" in fields else {}
    scene = Scene(
        frame=frame,
        floor=_floor(document, fields),
        names=tuple(objects),
        types=tuple(objects.values()),
        responses=tuple(responses.get(name, Response()) for name in objects),
        clearance=fields["clearance"].number(CLEARANCE)
        if "clearance" in fields
        else Scene.clearance,
    )
    if "units" in fields:
        fields["units"].choice(["SI"])
    else:
        refuse_centimetres(scene, fields)
    return scene


def scene_to_text(scene: Scene) -> str:
    """All of `scene` as JSON, exactly, and with no reference to another file."""
    kinds = list(scene.groups)
    record = {
        "frame": scene.frame,
        "floor": shapely.geometry.mapping(scene.floor),
        "clearance": scene.clearance,
        "types": [asdict(kind) for kind in kinds],
        "objects": [
            [name, kinds.index(kind), asdict(response)]
            for name, kind, response in zip(scene.names, scene.types, scene.responses, strict=True)
        ],
    }
    return json.dumps(record, default=lambda array: array.tolist())


def scene_from_text(text: str, source: str | Path) -> Scene:
    """The inverse of `scene_to_text`. `source` names the file that held the text."""
    try:
        record = json.loads(text)
        kinds = [_stored_type(**kind) for kind in record["types"]]
        names, indices, responses = zip(*record["objects"], strict=True)
        return Scene(
            frame=record["frame"],
            floor=shapely.geometry.shape(record["floor"]),
            names=names,
            types=tuple(kinds[index] for index in indices),
            responses=tuple(
                Response(**{**each, "gain": tuple(each["gain"])}) for each in responses
            ),
            clearance=float(record["clearance"]),
        )
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        shapely.errors.ShapelyError,
    ) as error:
        raise PpdError(f"{source}: the scene in it is damaged; train the model again") from error


def _stored_type(footprint: dict[str, Any], **rest: Any) -> ObjectType:
    parts = tuple(
        Part(np.array(part["vertices"], float), float(part["radius"]), tuple(part["heights"]))
        for part in footprint["parts"]
    )
    return ObjectType(footprint=Footprint(parts), **rest)


def _floor(document: Entry, fields: dict[str, Entry]) -> shapely.Polygon | shapely.MultiPolygon:
    if document.one_of(fields, ("room", "map")) == "room":
        room = read_outline(fields["room"])
        extent = room.envelope
    else:
        from ppd_ros.scene.maps import read_map  # SciPy and Pillow take a while to import

        room, extent = read_map(fields["map"])
    entries = fields["obstacles"].items(MAX_REGIONS) if "obstacles" in fields else []
    obstacles = [read_region(entry) for entry in entries]
    floor = room.difference(shapely.union_all(obstacles)) if obstacles else room
    if floor.is_empty:
        raise fields["obstacles"].error("cover the whole room; they are what is not floor")
    left, bottom, right, top = extent.bounds
    for entry, obstacle in zip(entries, obstacles, strict=True):
        # One that is not where it was meant to be leaves the real thing unknown.
        reach = shapely.distance(extent, shapely.points(shapely.get_coordinates(obstacle))).max()
        if extent.distance(obstacle) > ROUNDING or reach > max(right - left, top - bottom):
            raise entry.error(
                f"reaches {reach:,.2f} m outside the room, which spans x {left:g} to {right:g} and "
                f"y {bottom:g} to {top:g} m; is it in {SMALL_UNITS}, or another frame? "
                "Give it in metres, or remove it"
            )
    return floor


def _objects(objects: Entry, types: Entry) -> dict[str, ObjectType]:
    kinds = {name: _type(name, entry) for name, entry in types.named().items()}
    entries = objects.named()
    if not 1 <= len(entries) <= MAX_OBJECTS:
        raise objects.error(f"lists {len(entries):,} objects; valid: 1 to {MAX_OBJECTS:,}")
    for name, entry in entries.items():
        if not OBJECT_NAME.fullmatch(name):
            raise entry.error(
                f"{quoted(name)} cannot be part of a ROS topic's name; start with a letter, "
                "and use only letters, digits and single underscores, as in chair_1"
            )
    return {
        name: kinds.get(entry.text()) or kinds[entry.choice(kinds)]
        for name, entry in entries.items()
    }


def _type(name: str, entry: Entry) -> ObjectType:
    fields = entry.fields(
        ("footprint", "drive", *LIMITS),
        ("symmetry", "max_reverse_speed", "min_turning_radius", "tolerance"),
    )
    values: dict[str, Any] = {key: fields[key].number(LIMITS[key]) for key in LIMITS}
    values["drive"] = fields["drive"].choice(("omni", "diff", "car"))
    if "min_turning_radius" in fields:
        if values["drive"] != "car":
            raise fields["min_turning_radius"].error("only a type with `drive: car` can have this")
        values["min_turning_radius"] = fields["min_turning_radius"].number(TURNING_RADIUS)
    elif values["drive"] == "car":
        raise entry.error("a car needs min_turning_radius, in m at the middle of its rear axle")
    values["max_reverse_speed"] = values["max_speed"]
    if "max_reverse_speed" in fields:
        if values["drive"] == "omni":
            only = "only a type with `drive: diff` or `drive: car` can have this"
            raise fields["max_reverse_speed"].error(only)
        up_to_forward = Quantity("m/s (max_speed)", 0.0, values["max_speed"])
        values["max_reverse_speed"] = fields["max_reverse_speed"].number(up_to_forward)
    if "symmetry" in fields:
        symmetry = fields["symmetry"].number(Quantity("", 0, MAX_SYMMETRY))
        if not symmetry.is_integer():
            raise fields["symmetry"].error(f"{symmetry:g} is not a whole number, such as 0, 1 or 2")
        values["symmetry"] = int(symmetry)
    if "tolerance" in fields:
        for key, tolerance in fields["tolerance"].fields((), list(TOLERANCES)).items():
            values[f"{key}_tolerance"] = tolerance.number(TOLERANCES[key])
    return ObjectType(name, read_footprint(fields["footprint"]), **values)


def _responses(bases: Entry, names: list[str]) -> dict[str, Response]:
    known = {name.casefold(): name for name in names}
    responses = {}
    for name, entry in bases.named().items():
        if name.casefold() not in known:
            raise entry.error(f"unknown object {quoted(name)}; {alternatives(name, names)}")
        fields = entry.fields((), ("gain", "delay", "lag"))
        values: dict[str, Any] = {
            key: fields[key].number(DURATION) for key in ("delay", "lag") if key in fields
        }
        if "gain" in fields:
            values["gain"] = tuple(fields["gain"].numbers(GAIN, "[forward, left, turn]"))
        responses[known[name.casefold()]] = Response(**values)
    return responses
