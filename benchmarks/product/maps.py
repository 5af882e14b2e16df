"""Eight robots gather from anywhere on a Nav2 map.

It uses the product only through `ppd train` and `ppd simulate`. The starts are drawn, and the runs
judged, with Shapely on the map's own white cells, so the product's geometry has no say in either.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
import shapely
import yaml
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from shapely import affinity

from benchmarks.arena import QUICK_RUNS, RUNS
from benchmarks.figures import NOTHING, mean, share
from benchmarks.product.processes import ppd
from benchmarks.product.sheets import print_rows

HEADER = (
    "Map",
    "Success",
    "Off white cells",
    "Contacts",
    "Least gap to a cell",
    "Time [s]",
    "Failed",
)
NAMES = [f"robot_{index}" for index in range(8)]
RADIUS = 0.17  # m
ROBOT = {
    "footprint": {"circle": RADIUS},
    "drive": "diff",
    "max_speed": 0.5,
    "max_turn_rate": 1.9,
    "max_accel": 1.0,
    "max_turn_accel": 3.0,
}
WHITE = 254  # what map_saver writes for a cell that was seen to be free
MARGIN = 0.10  # m around a robot at its start, and along some way from there to the layout
SPACING = 0.6  # m between places
TIDY_DISTANCE, TIDY_HEADING, LONGEST = 0.05, np.radians(5), 120.0  # m, rad, s


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("maps", metavar="MAP.yaml", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, help=f"{RUNS} by default")
    parser.add_argument("--minutes", type=float, help="of training for each map; 0.5 by default")
    parser.add_argument("--keep", type=Path, help="a folder for the scenes, models and paths")
    parser.set_defaults(seed=1)


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        kept, files = args.keep or Path(scratch), map(Path.resolve, args.maps)
        rows = (measure(file, kept / f"{file.parent.name}_{file.stem}", args) for file in files)
        print_rows(HEADER, rows)


def white_cells(map_file: Path) -> shapely.Geometry:
    keys = yaml.safe_load(map_file.read_text())
    pixels = np.asarray(Image.open(map_file.parent / keys["image"]).convert("L"))
    y, x = np.nonzero((255 - pixels if keys.get("negate") else pixels)[::-1] >= WHITE)
    cells = shapely.union_all(shapely.box(x, y, x + 1, y + 1)).simplify(0)
    cells = affinity.scale(cells, keys["resolution"], keys["resolution"], origin=(0, 0))
    left, bottom, yaw = keys["origin"]
    return affinity.translate(affinity.rotate(cells, yaw, (0, 0), use_radians=True), left, bottom)


def draw_start(reachable: shapely.Polygon, rng: np.random.Generator) -> np.ndarray:
    points = np.empty((0, 2))
    while len(points) < len(NAMES):
        point = rng.uniform(reachable.bounds[:2], reachable.bounds[2:])
        apart = (np.linalg.norm(points - point, axis=1) > 2 * RADIUS + MARGIN).all()
        if apart and shapely.contains_xy(reachable, *point):
            points = np.vstack([points, point])
    return np.column_stack([points, rng.uniform(-np.pi, np.pi, len(NAMES))])


def write_table(path: Path, key: str, arrangements: list[np.ndarray]) -> None:
    rows = [
        f"{number},{name},{x:.5f},{y:.5f},{yaw:.5f}\n"
        for number, poses in enumerate(arrangements)
        for name, (x, y, yaw) in zip(NAMES, poses, strict=True)
    ]
    path.write_text(f"{key},object,x,y,yaw\n" + "".join(rows))


def judge(
    floor: shapely.Geometry, layout: np.ndarray, times: np.ndarray, poses: np.ndarray
) -> tuple[bool, float, float]:
    """Whether a run ended tidy, and its least gaps [m] to a cell that is not white and a robot."""
    tracks = poses[..., :2].swapaxes(0, 1)
    to_cells = shapely.distance(floor.boundary, shapely.linestrings(tracks)).min() - RADIUS
    one, other = np.triu_indices(len(NAMES), 1)
    relative = shapely.linestrings(tracks[one] - tracks[other])
    to_robots = shapely.distance(shapely.Point(0, 0), relative).min() - 2 * RADIUS
    distances = cdist(poses[-1, :, :2], layout[:, :2])
    robots, places = linear_sum_assignment(distances)
    headings = np.angle(np.exp(1j * (poses[-1, robots, 2] - layout[places, 2])))
    tidy = (
        distances[robots, places].max() <= TIDY_DISTANCE
        and np.abs(headings).max() <= TIDY_HEADING
        and np.array_equal(poses[-1], poses[-2])
        and times[-1] <= LONGEST
    )
    return bool(tidy), to_cells, to_robots


def measure(map_file: Path, folder: Path, args: argparse.Namespace) -> list[object]:
    count = args.runs or (QUICK_RUNS if args.quick else RUNS)
    minutes = args.minutes or (0.01 if args.quick else 0.5)
    floor = white_cells(map_file)
    reachable = max(shapely.get_parts(floor.buffer(-RADIUS - MARGIN)), key=lambda part: part.area)
    most_open = shapely.get_coordinates(shapely.maximum_inscribed_circle(reachable, 0.05))[0]
    places = [((index % 2 - 0.5) * SPACING, (index // 2 - 1.5) * SPACING) for index in range(8)]
    layout = np.column_stack([most_open + places, np.zeros(len(NAMES))])
    rng = np.random.default_rng(args.seed)

    folder.mkdir(parents=True, exist_ok=True)
    scene, layouts, starts, model, paths = (
        folder / name
        for name in ("scene.yaml", "layouts.csv", "starts.csv", "model.safetensors", "paths.csv")
    )
    room = {"format": 1, "frame": "map", "map": str(map_file), "types": {"robot": ROBOT}}
    scene.write_text(yaml.safe_dump(room | {"objects": dict.fromkeys(NAMES, "robot")}))
    write_table(layouts, "layout", [layout])
    write_table(starts, "run", [draw_start(reachable, rng) for _ in range(count)])
    ppd("train", scene, layouts, "--out", model, "--minutes", minutes)
    ppd("simulate", model, "--starts", starts, "--out", paths)

    rows = np.loadtxt(paths, delimiter=",", skiprows=1, usecols=(0, 1, 3, 4, 5))
    runs = [rows[rows[:, 0] == run].reshape(-1, len(NAMES), 5) for run in range(count)]
    verdicts = [judge(floor, layout, run[:, 0, 1], run[..., 2:]) for run in runs]
    tidy, to_cells, to_robots = map(np.array, zip(*verdicts, strict=True))
    success = tidy & (to_cells > 0) & (to_robots > 0)
    durations = np.array([run[-1, 0, 1] for run in runs])
    return [
        map_file.parent.name,
        share(success.sum(), count),
        (to_cells <= 0).sum(),
        (to_robots <= 0).sum(),
        f"{to_cells.min():.3f} m",
        mean(durations[success]),
        " ".join(map(str, np.flatnonzero(~success))) or NOTHING,
    ]
