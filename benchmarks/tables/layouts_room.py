"""A room of freely placed groups, and its oracle, which shares no geometry with the package.

Three tables stand anywhere and at any heading, each with four chairs rigidly round it. Tidy layouts
so vary in nine ways at once, and no two examples are alike. The referee cannot judge such a room.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
import yaml
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.likeness import HAND_NOISE, TIDY_DISTANCE, TIDY_HEADING

NAME = "free_groups"
EXAMPLES = 300
GROUPS = 3
SIZE = (9.0, 7.0)  # m
CUPBOARD = [[3.5, 6.4], [5.5, 6.4], [5.5, 7.0], [3.5, 7.0]]  # m
TABLE, CHAIR = [1.4, 0.8], [0.45, 0.45]  # m
# In the table's frame. Each chair faces the table, from 10 cm away.
SEATS = np.array([[x, side * 0.725, -side * np.pi / 2] for side in (1, -1) for x in (-0.35, 0.35)])
BETWEEN_GROUPS, FROM_WALLS = 0.4, 0.3  # m, at least
MESS_CLEARANCE = 0.10  # m, as in the referee's messes
LOOKS = 8  # for contact, from one sample of a path to the next

# Poses list the tables, and then the chairs.
NAMES = [f"table_{k + 1}" for k in range(GROUPS)]
NAMES += [f"chair_{k + 1}" for k in range(GROUPS * len(SEATS))]
FLOOR = shapely.box(0, 0, *SIZE).difference(shapely.Polygon(CUPBOARD))
_IS_TABLE = np.arange(len(NAMES)) < GROUPS
_GROUP_OF = np.concatenate([np.arange(GROUPS), np.repeat(np.arange(GROUPS), len(SEATS))])
_PERIODS = np.where(_IS_TABLE, np.pi, 2 * np.pi)
_SIZES = np.where(_IS_TABLE[:, None], TABLE, CHAIR)
_CORNERS = (_SIZES[:, None] / 2 * [[1, 1], [-1, 1], [-1, -1], [1, -1]]) @ [1, 1j]
_PAIRS = np.array(list(itertools.combinations(range(len(NAMES)), 2))).T


@dataclass(frozen=True)
class Fit:
    """How far a layout is from the rigid groups that fit it best."""

    distance: float  # m, of the worst object
    heading: float  # rad, of the worst object
    crowding: float  # m by which the groups are too near to each other or to a wall; or 0
    label: str = ""

    @property
    def excess(self) -> float:
        """The worst of the three, in tolerances. A layout is tidy up to 1."""
        return max(max(self.distance, self.crowding) / TIDY_DISTANCE, self.heading / TIDY_HEADING)


def write(folder: Path, seed: int = 0, examples: int = EXAMPLES) -> Path:
    """Puts scene.yaml and layouts.csv in `folder`, and returns it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "scene.yaml").write_text(yaml.safe_dump(_scene(), sort_keys=False))
    rng = np.random.default_rng(seed)
    rows = [
        f"{k},{name},{x:.4f},{y:.4f},{yaw:.4f}\n"
        for k in range(examples)
        for name, (x, y, yaw) in zip(NAMES, layout(rng), strict=True)
    ]
    (folder / "layouts.csv").write_text("layout,object,x,y,yaw\n" + "".join(rows))
    return folder


def layout(rng: np.random.Generator, noise: np.ndarray | float = HAND_NOISE) -> np.ndarray:
    """A tidy layout (objects, 3), uniform among all, as a person would leave it, in any order."""
    inset = FROM_WALLS + min(TABLE) / 2
    while True:
        poses = seated(_anywhere(rng, inset, GROUPS))
        if not _crowding(poses):
            break
    poses += rng.normal(size=poses.shape) * noise
    poses[:, 2] = _wrap(poses[:, 2], 2 * np.pi)
    return np.vstack([rng.permutation(poses[:GROUPS]), rng.permutation(poses[GROUPS:])])


def mess(rng: np.random.Generator) -> np.ndarray:
    """Every object anywhere and at any heading, tables first."""
    poses, taken = np.zeros((len(NAMES), 3)), [FLOOR.boundary]
    while (k := len(taken) - 1) < len(NAMES):
        poses[k] = _anywhere(rng, 0.0, 1)[0]
        shape = _shapes(poses)[k]
        if FLOOR.contains(shape) and shapely.distance(taken, shape).min() >= MESS_CLEARANCE:
            taken.append(shape)
    return poses


def seated(tables: np.ndarray) -> np.ndarray:
    """`tables` (groups, 3), followed by the chairs of each."""
    points = _points(tables)[:, None] + np.exp(1j * tables[:, 2:]) * _points(SEATS)
    chairs = np.stack([points.real, points.imag, tables[:, 2:] + SEATS[:, 2]], axis=-1)
    return np.vstack([tables, *chairs])


def by_seat(poses: np.ndarray) -> np.ndarray:
    """`poses`, with each chair in the row that `seated` gives the seat that it is on."""
    seats, chairs = seated(poses[:GROUPS])[GROUPS:], poses[GROUPS:]
    order = linear_sum_assignment(cdist(seats[:, :2], chairs[:, :2], "sqeuclidean"))[1]
    return np.vstack([poses[:GROUPS], chairs[order]])


def every_order(poses: np.ndarray) -> list[np.ndarray]:
    """The one layout by seat, for each order of its tables and each half turn of them."""
    return [
        by_seat(np.vstack([tables + np.outer(turns, [0, 0, 1]), poses[GROUPS:]]))
        for tables in itertools.permutations(poses[:GROUPS])
        for turns in itertools.product([0, np.pi], repeat=GROUPS)
    ]


def fit(poses: np.ndarray) -> Fit:
    """Gives each chair a seat, and moves each rigid group onto its five objects."""
    ideal, poses = seated(poses[:GROUPS]), by_seat(poses)
    for members in np.arange(GROUPS)[:, None] == _GROUP_OF:
        ideal[members] = _aligned(ideal[members], poses[members], _PERIODS[members])
    distance = np.abs(_points(poses) - _points(ideal)).max()
    heading = np.abs(_wrap(poses[:, 2] - ideal[:, 2], _PERIODS)).max()
    return Fit(float(distance), float(heading), _crowding(ideal))


def clearance(path: np.ndarray) -> float:
    """The least gap [m] along `path` (samples, objects, 3), between samples too; 0 is contact."""
    steps = np.diff(path, axis=0)
    steps[..., 2] = _wrap(steps[..., 2], 2 * np.pi)
    looks = np.concatenate([*(path[:-1] + k / LOOKS * steps for k in range(LOOKS)), path[-1:]])
    shapes = _shapes(looks)
    least = _wall_gap(shapes)
    one, other = _PAIRS
    reach, centres = np.abs(_CORNERS[:, 0]), _points(looks)
    near = np.abs(centres[:, one] - centres[:, other]) < reach[one] + reach[other] + least
    return float(shapely.distance(shapes[:, one][near], shapes[:, other][near]).min(initial=least))


def _aligned(ideal: np.ndarray, poses: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """`ideal` moved rigidly onto `poses`, by least squares with errors counted in tolerances."""
    arms, points = _points(ideal) - _points(ideal).mean(), _points(poses)
    by_position = (arms.conj() * points).sum() / TIDY_DISTANCE**2
    by_heading = np.exp(1j * _wrap(poses[:, 2] - ideal[:, 2], periods)).sum() / TIDY_HEADING**2
    turn = np.angle(by_position + by_heading)
    moved = points.mean() + arms * np.exp(1j * turn)
    return np.column_stack([moved.real, moved.imag, ideal[:, 2] + turn])


def _crowding(poses: np.ndarray) -> float:
    """By how much [m] the spacing rules are broken in `poses`, ordered as by `seated`."""
    shapes = _shapes(poses)
    one, other = _PAIRS[:, _GROUP_OF[_PAIRS[0]] != _GROUP_OF[_PAIRS[1]]]
    between = shapely.distance(shapes[one], shapes[other]).min()
    return float(max(0.0, BETWEEN_GROUPS - between, FROM_WALLS - _wall_gap(shapes)))


def _wall_gap(shapes: np.ndarray) -> float:
    return float((shapely.distance(FLOOR.boundary, shapes) * shapely.contains(FLOOR, shapes)).min())


def _shapes(poses: np.ndarray) -> np.ndarray:
    corners = _points(poses)[..., None] + np.exp(1j * poses[..., 2:]) * _CORNERS
    return shapely.polygons(np.stack([corners.real, corners.imag], axis=-1))


def _anywhere(rng: np.random.Generator, inset: float, count: int) -> np.ndarray:
    low, high = [inset, inset, -np.pi], [SIZE[0] - inset, SIZE[1] - inset, np.pi]
    return rng.uniform(low, high, (count, 3))


def _points(poses: np.ndarray) -> np.ndarray:
    return poses[..., 0] + 1j * poses[..., 1]


def _wrap(angle: np.ndarray, period: np.ndarray | float) -> np.ndarray:
    return (angle + period / 2) % period - period / 2


def _scene() -> dict:
    def kind(size: list[float], symmetry: int, speed: float, turn_rate: float) -> dict:
        return {
            "footprint": {"box": size},
            "drive": "omni",
            "symmetry": symmetry,
            "max_speed": speed,
            "max_turn_rate": turn_rate,
            "max_accel": 1.0,
            "max_turn_accel": 3.0,
        }

    return {
        "format": 1,
        "frame": "map",
        "room": [[0.0, 0.0], [SIZE[0], 0.0], list(SIZE), [0.0, SIZE[1]]],
        "obstacles": [{"polygon": CUPBOARD}],
        "types": {"table": kind(TABLE, 2, 0.3, 0.5), "chair": kind(CHAIR, 1, 0.5, 1.0)},
        "objects": {name: name.partition("_")[0] for name in NAMES},
    }
