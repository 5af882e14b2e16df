"""The three table-and-chair tasks of LEGO-Net (Wei et al., 2023), written from their description.

Each has its own oracle, which shares no code with the package. Points are complex numbers here.

- `symmetry`: two parallel tables, each with three chairs along both of its long sides.
- `spacing`: two round tables, each with 2 to 6 chairs evenly round it.
- `grouping`: as `symmetry`, with chairs of two shapes. Each side of a table has only one shape, and
  each table has both.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
import yaml
from scipy.optimize import linear_sum_assignment

from benchmarks.tables.layouts_room import Fit

EXAMPLES = 300
SIZE = 7.0  # m, of the square room
DISTANCE, HEADING = 0.05, np.radians(5.0)  # m and rad by which an object may be off
NOISE = np.array([0.005, 0.005, np.radians(0.5)])  # of the hand that placed the examples
BETWEEN_GROUPS, FROM_WALLS, MESS_CLEARANCE = 0.4, 0.3, 0.1  # m, in examples and in messes
SHAPES: dict[str, list[float] | float] = {  # m: a length and a width, or a radius
    "table": [1.8, 0.8],
    "round_table": 0.5,
    "chair": [0.45, 0.45],
    "stool": 0.22,
}
SYMMETRY = {"table": 2, "round_table": 0, "chair": 1, "stool": 1}
SIDE = np.array([-0.6, 0.0, 0.6]) + 0.725j  # m, the seats of one side in their table's frame
RING = 0.85  # m from a round table's centre to its chairs'
FEWEST, MOST = 2, 6  # chairs at a round table in the examples
LOOKS = 8  # for contact, from one sample of a path to the next


@dataclass(frozen=True)
class Task:
    """Poses list the two tables, then the chairs. Those that are not in the room are NaN."""

    name: str
    kinds: tuple[str, ...]
    chairs: int = 0  # in every layout of `spacing`; 0 for any number

    @property
    def names(self) -> list[str]:
        return [f"{kind}_{k + 1}" for k, kind in enumerate(self.kinds)]

    def write(self, folder: Path, seed: int, examples: int = EXAMPLES) -> Path:
        """Puts scene.yaml and layouts.csv in `folder`, and returns it."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "scene.yaml").write_text(yaml.safe_dump(self._scene(), sort_keys=False))
        rng = np.random.default_rng(seed)
        rows = [
            f"{k},{name},{x:.4f},{y:.4f},{yaw:.4f}\n"
            for k in range(examples)
            for name, (x, y, yaw) in zip(self.names, self.layout(rng), strict=True)
            if np.isfinite(x)
        ]
        (folder / "layouts.csv").write_text("layout,object,x,y,yaw\n" + "".join(rows))
        return folder

    def layout(self, rng: np.random.Generator, noise: np.ndarray | float = NOISE) -> np.ndarray:
        counts = rng.integers(FEWEST, MOST + 1, 2) if self.name == "spacing" else np.array([6, 6])
        if self.chairs and counts.sum() != self.chairs:
            return self.layout(rng, noise)
        while True:
            centres = rng.uniform(1, SIZE - 1, (2, 2)) @ [1, 1j]
            turns = rng.uniform(-np.pi, np.pi, 2)
            if self.name == "spacing":
                seats = [_ring(*each) for each in zip(centres, turns, counts, strict=True)]
                chairs, owners = np.vstack(seats), np.repeat([0, 1], counts)
            else:
                turns[1] = turns[0] + np.pi * rng.integers(2)
                chairs, owners = _sides(centres, turns), np.tile(np.repeat([0, 1], 3), 2)
            poses = np.full((len(self.kinds), 3), np.nan)
            poses[: 2 + len(chairs)] = np.vstack([_poses(centres, turns), chairs])
            gaps, walls = self._gaps(poses[None, : 2 + len(chairs)])
            owners = np.append([0, 1], owners)
            one, other = np.triu_indices(len(owners), 1)
            between = gaps[0, owners[one] != owners[other]]
            if between.min() >= BETWEEN_GROUPS and walls.min() >= FROM_WALLS:
                return poses + rng.normal(size=poses.shape) * noise

    def mess(self, rng: np.random.Generator) -> np.ndarray:
        """Every object anywhere, and at any heading."""
        poses = np.full((len(self.kinds), 3), np.nan)
        for k in range(len(poses)):
            while np.isnan(poses[k, 0]) or self.clearance(poses[None]) < MESS_CLEARANCE:
                poses[k] = rng.uniform([0, 0, -np.pi], [SIZE, SIZE, np.pi])
        return poses

    def errors(self, poses: np.ndarray) -> tuple[float, float]:
        """The worst distance [m] and heading [rad] from the right layout that fits best."""
        poses = poses[np.isfinite(poses[:, 0])]
        return _ring_errors(poses) if self.name == "spacing" else self._side_errors(poses)

    def fit(self, poses: np.ndarray) -> Fit:
        return Fit(*self.errors(poses), crowding=0.0)

    def clearance(self, path: np.ndarray) -> float:
        """The least gap [m] along `path` (samples, objects, 3), between samples too."""
        path = path[:, np.isfinite(path[0, :, 0])]
        steps = np.diff(path, axis=0)
        steps[..., 2] = _wrap(steps[..., 2])
        looks = np.concatenate([*(path[:-1] + k / LOOKS * steps for k in range(LOOKS)), path[-1:]])
        return float(min(each.min(initial=np.inf) for each in self._gaps(looks)))

    def _side_errors(self, poses: np.ndarray) -> tuple[float, float]:
        """The two groups are fitted with one heading, so they have to be parallel."""
        kinds, fits = np.array(self.kinds[2:]), []
        common = np.angle(np.exp(2j * poses[:2, 2]).sum()) / 2
        for flips in itertools.product([0, np.pi], repeat=2):
            turns, owners = common + np.array(flips), np.array([0, 1, *[0, 0, 0, 1, 1, 1] * 2])
            seats = _sides(_points(poses[:2]), turns)
            costs = np.abs(_points(seats)[:, None] - _points(poses[2:])) ** 2
            order = linear_sum_assignment(costs + 1e3 * (kinds[:, None] != kinds))[1]
            ideal = np.vstack([_poses(_points(poses[:2]), turns), seats])
            found = np.vstack([poses[:2], poses[2:][order]])
            arms, points = (_centred(_points(each), owners) for each in (ideal, found))
            turn = np.angle((arms.conj() * points).sum())
            periods = np.where(np.arange(len(found)) < 2, np.pi, 2 * np.pi)
            heading = np.abs(_wrap(found[:, 2] - ideal[:, 2] - turn, periods)).max()
            fits.append((float(np.abs(points - arms * np.exp(1j * turn)).max()), float(heading)))
        return min(fits)

    def _gaps(self, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Between each two of the first objects (samples, pairs), and to the walls. Those that are
        plainly wide are only bounded from below."""
        sizes = [SHAPES[kind] for kind in self.kinds[: poses.shape[1]]]
        radii = np.array([0.0 if isinstance(size, list) else size for size in sizes])
        halves = np.array([size if isinstance(size, list) else [1e-9] * 2 for size in sizes]) / 2
        corners = (halves[:, None] * [[1, 1], [-1, 1], [-1, -1], [1, -1]]) @ [1, 1j]
        placed = _points(poses)[..., None] + np.exp(1j * poses[..., 2:]) * corners
        xy = np.stack([placed.real, placed.imag], axis=-1)
        shapes, (one, other) = shapely.polygons(xy), np.triu_indices(len(sizes), 1)
        reach, centres = np.abs(corners[:, 0]), _points(poses)
        gaps = np.abs(centres[:, one] - centres[:, other]) - reach[one] - reach[other]
        near = gaps < radii[one] + radii[other] + (BETWEEN_GROUPS if len(poses) == 1 else 0.0)
        gaps[near] = shapely.distance(shapes[:, one][near], shapes[:, other][near])
        walls = np.minimum(xy, SIZE - xy).min(axis=(2, 3)) - radii
        return gaps - radii[one] - radii[other], walls

    def _scene(self) -> dict:
        def kind(name: str) -> dict:
            size, large = SHAPES[name], "table" in name
            return {
                "footprint": {"box" if isinstance(size, list) else "circle": size},
                "drive": "omni",
                "symmetry": SYMMETRY[name],
                "max_speed": 0.3 if large else 0.5,
                "max_turn_rate": 0.5 if large else 1.0,
                "max_accel": 1.0,
                "max_turn_accel": 3.0,
            }

        return {
            "format": 1,
            "frame": "map",
            "room": [[0.0, 0.0], [SIZE, 0.0], [SIZE, SIZE], [0.0, SIZE]],
            "types": {name: kind(name) for name in dict.fromkeys(self.kinds)},
            "objects": dict(zip(self.names, self.kinds, strict=True)),
        }


TASKS = {
    task.name: task
    for task in (
        Task("symmetry", ("table",) * 2 + ("chair",) * 12),
        Task("spacing", ("round_table",) * 2 + ("chair",) * (2 * MOST + 1)),
        Task("grouping", ("table",) * 2 + ("chair",) * 6 + ("stool",) * 6),
    )
}

# The DDPM takes one number of objects only, so layouts are compared with this many.
COMPARED = TASKS | {"spacing": Task("spacing", TASKS["spacing"].kinds[:10], chairs=8)}


def _sides(centres: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """The seats on the left of both tables, then those on the right."""
    facing = np.concatenate([turns, turns + np.pi])
    points = np.tile(centres, 2)[:, None] + np.exp(1j * facing)[:, None] * SIDE
    return _poses(points.ravel(), np.repeat(facing - np.pi / 2, len(SIDE)))


def _ring(centre: complex, turn: float, count: int) -> np.ndarray:
    bearings = turn + 2 * np.pi * np.arange(count) / count
    return _poses(centre + RING * np.exp(1j * bearings), bearings + np.pi)


def _ring_errors(poses: np.ndarray) -> tuple[float, float]:
    """A table may have more than MOST chairs only where the room's cannot be seated otherwise."""
    arms = _points(poses[2:]) - _points(poses[:2])[:, None]
    owners, distance, heading = np.abs(arms).argmin(axis=0), 0.0, 0.0
    for table in (0, 1):
        own = np.flatnonzero(owners == table)
        if not FEWEST <= len(own) <= max(MOST, -(-len(owners) // 2)):
            return np.inf, np.inf
        own = own[np.angle(arms[table, own]).argsort()]
        even = np.exp(2j * np.pi * np.arange(len(own)) / len(own))
        turn = np.angle((arms[table, own] / even).sum())
        ideal, found = _ring(0, turn, len(own)), poses[2:][own]
        misses = np.append(arms[table, own] - _points(ideal), 0)
        distance = max(distance, np.abs(misses - misses.mean()).max())
        heading = max(heading, np.abs(_wrap(found[:, 2] - ideal[:, 2])).max())
    return float(distance), float(heading)


def _centred(points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    return points - np.array([points[owners == table].mean() for table in (0, 1)])[owners]


def _poses(points: np.ndarray, headings: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag, _wrap(headings)])


def _points(poses: np.ndarray) -> np.ndarray:
    return poses[..., 0] + 1j * poses[..., 1]


def _wrap(angle: np.ndarray, period: np.ndarray | float = 2 * np.pi) -> np.ndarray:
    return (angle + period / 2) % period - period / 2
