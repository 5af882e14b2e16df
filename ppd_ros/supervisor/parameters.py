"""The node's parameters, checked. They come as one flat dict, from ROS or from a bag."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ppd_ros.errors import PpdError
from ppd_ros.obstacles.settings import ObstacleSettings, ScanSettings, Senses
from ppd_ros.scene.adaptation import Adaptation, read_adaptation
from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.settings import check_settings, setting
from ppd_ros.sensing.source_settings import SourceSettings
from ppd_ros.supervisor.settings import SupervisorSettings

Settings = TypeVar("Settings")

ASKED = ("label", "absent", "pinned", "use", "spare", "move")  # of a run
LOADED = ("model", "scene")
CHANGEABLE = (*ASKED, *LOADED, "layouts_file")  # between runs; the rest are read-only
OWN_TO_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")
DEAD_MAN_TIMEOUT = 0.3  # s; six messages of a joystick at its usual 20 Hz


@dataclass(frozen=True)
class NodeSettings:
    model: str = setting("", "A file written by `ppd train`, or the name of a shipped model.")
    scene: str = setting(
        "", "A scene file. Alone, the node only captures; with a model, its limits apply."
    )
    label: str = setting("", "The layout to tidy to, and to capture under. Empty means any.")
    absent: tuple[str, ...] = setting((), "Objects that are not in the room.")
    pinned: tuple[str, ...] = setting((), "Objects that stay where they stand.")
    use: str = setting("", "How many places to fill, as in seat=12,table=2. Empty means all.")
    spare: str = setting("", "The label whose places take the other objects. Empty parks them.")
    move: str = setting("", "DX,DY,TURN [m, m, rad] by which to move the layout.")
    layouts_file: str = setting("", "The CSV file that tidy/capture appends to.")
    record: str = setting("", "A new folder in which to record a bag.")
    people_topic: str = setting(
        "tidy/people", "A PoseArray of everyone in sight. Setting it turns require_people on."
    )
    emergency_stop_topic: str = setting(
        "tidy/emergency_stop", "A Bool. True stops everything, and forbids a start until false."
    )
    dead_man_topic: str = setting(
        "tidy/dead_man",
        f"A Bool, repeated while held. Setting it makes dead_man_timeout {DEAD_MAN_TIMEOUT}.",
    )

    def adaptation(self, scene: Scene) -> Adaptation:
        return read_adaptation(scene, self.use, self.spare, self.move)


@dataclass(frozen=True)
class BaseSettings:
    topic: str = setting("{object}/cmd_vel", "Where velocity commands go.")
    type: str = setting(
        "auto",
        "The commands' message type; auto takes the one that the base subscribes to.",
        choices=("auto", "Twist", "TwistStamped", "AckermannDriveStamped"),
    )
    wheelbase: float = setting(
        0.0, "A car's, in m. AckermannDriveStamped needs it for the steering angle.", (0.0, 10.0)
    )

    def __post_init__(self) -> None:
        check_settings(self)


# Those that each object has for itself.
GROUPS: dict[str, type] = {"source.": SourceSettings, "base.": BaseSettings, "scan.": ScanSettings}


@dataclass(frozen=True)
class Parameters:
    node: NodeSettings
    supervisor: SupervisorSettings
    sources: list[SourceSettings]  # for each object, with its name filled in
    bases: list[BaseSettings]
    senses: Senses

    @property
    def commands(self) -> bool:
        """Whether the node may ever command a base."""
        return bool(self.node.model) and not self.supervisor.dry_run


def read_parameters(values: Mapping[str, Any], names: Sequence[str]) -> Parameters:
    """`objects.NAME.source.KEY` overrides `source.KEY` for one object, and so on."""
    refuse_unknown(values, parameter_fields(names))
    source = read_settings(SourceSettings(), values, "source.")
    base = read_settings(BaseSettings(), values, "base.")
    sources, bases = [], []
    owners: dict[str, str] = {}
    for name in names:
        sources.append(read_settings(source, values, f"objects.{name}.source.").for_object(name))
        own = read_settings(base, values, f"objects.{name}.base.")
        if own.type == "AckermannDriveStamped" and not own.wheelbase:
            raise PpdError(f"{name} has base.type {own.type}, which needs base.wheelbase [m]")
        bases.append(dataclasses.replace(own, topic=own.topic.replace("{object}", name)))
        if (owner := owners.setdefault(bases[-1].topic, name)) != name:
            raise PpdError(
                f"{owner} and {name} both have base.topic {bases[-1].topic}; "
                "each needs its own, which {object} in the name gives"
            )
    node = read_settings(NodeSettings(), values)
    scan = read_settings(ScanSettings(), values, "scan.")
    scans = tuple(read_settings(scan, values, f"objects.{name}.scan.") for name in names)
    senses = Senses(read_settings(ObstacleSettings(), values), scans)
    return Parameters(node, read_settings(SupervisorSettings(), values), sources, bases, senses)


def parameter_fields(names: Sequence[str] = ()) -> dict[str, dataclasses.Field]:
    """Every parameter of a node whose objects have these `names`."""
    fields = fields_of(NodeSettings) | fields_of(SupervisorSettings) | fields_of(ObstacleSettings)
    for owner in ("", *(f"objects.{name}." for name in names)):
        for group, kind in GROUPS.items():
            fields |= fields_of(kind, owner + group)
    return fields


def fields_of(kind: type, prefix: str = "") -> dict[str, dataclasses.Field]:
    return {prefix + field.name: field for field in dataclasses.fields(kind)}


def without_wiring(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` less all that names a topic or describes hardware, for use with a simulated room."""
    return {
        name: value
        for name, value in values.items()
        if not name.startswith(("objects.", *GROUPS, "dead_man", "require_people"))
        and not name.endswith(("_topic", "_topics"))
    }


def for_objects(values: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """`values` less those of objects that are not among `names`."""
    return {
        key: value
        for key, value in values.items()
        if not key.startswith("objects.") or key.split(".")[1] in names
    }


def inert_topic(namespace: str, topic: str) -> str:
    """Where a node in `namespace` records the full `topic`, if playing that would move things."""
    return f"{namespace.rstrip('/')}/tidy/recorded{topic}"


def with_implied(values: Mapping[str, Any]) -> dict[str, Any]:
    """Whoever names a safety topic counts on it, so that its silence must stop the room."""
    implied: dict[str, Any] = {}
    if "people_topic" in values:
        implied["require_people"] = True
    if "dead_man_topic" in values:
        implied["dead_man_timeout"] = DEAD_MAN_TIMEOUT
    for name, value in values.items():
        if name.endswith("scan.topic") and value:
            implied[name.removesuffix("topic") + "required"] = True
    return implied | dict(values)


def refuse_unknown(values: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    """ROS would ignore a misspelt parameter, and `dry_rn` would then move the furniture."""
    for name in values:
        if name not in known and not name.startswith(OWN_TO_ROS):
            nearest = ", ".join(difflib.get_close_matches(name, known, cutoff=0.0))
            raise PpdError(f"there is no parameter '{name}'; the nearest are {nearest}")


def read_settings(defaults: Settings, values: Mapping[str, Any], prefix: str = "") -> Settings:
    """`defaults`, a dataclass, with those of `values` that are named `prefix` and a field."""
    given = {
        field.name: typed(name, values[name], field)
        for name, field in fields_of(type(defaults), prefix).items()
        if name in values
    }
    try:
        return dataclasses.replace(defaults, **given)  # type: ignore[type-var]
    except PpdError as error:
        raise PpdError(f"parameter {prefix}{error}") from error


def typed(name: str, value: Any, field: dataclasses.Field) -> Any:
    """`value` in the type of the field's default. A whole number serves as a float or as text."""
    default = field.default
    if not isinstance(default, tuple):
        return _scalar(name, value, type(default))
    if value is None:  # how ROS hands over an empty list
        return default
    if isinstance(value, str) or not isinstance(value, Sequence):
        raise PpdError(f"parameter {name} is {value!r}; it must be a list, in square brackets")
    kind = float if "float" in field.type else str
    # ROS's YAML has no empty list, so [""] is the usual way to write one.
    return tuple(_scalar(name, item, kind) for item in value if item != "")


def _scalar(name: str, value: Any, kind: Any) -> Any:
    if type(value) in ((kind, int) if kind in (float, str) else (kind,)):
        return kind(value)
    wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "quoted text"}
    raise PpdError(f"parameter {name} has the value {value!r}; it must be {wanted[kind]}")
