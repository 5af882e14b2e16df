"""Success rates on whole rooms, as judged by the referee.

    python benchmarks/rooms.py REFEREE.py SCENE_FOLDER... [--models DIR] [--tests mess,strays]

A scene folder holds scene.yaml, layouts.csv and the referee's tidy.yaml. Its model is
DIR/NAME.safetensors, and is trained with the defaults if it is not there. A folder that has its own
starts.csv is run from those alone. Each result is one line of JSON.
"""

import argparse
import contextlib
import io
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ppd_ros.cli.main import main as command_line
from ppd_ros.model.stored import read_description

TESTS = {  # the kind of start, how many, and what `ppd simulate` is told
    "mess": ("mess", 300, []),
    "no-recovery": ("mess", 300, ["--no-recovery"]),
    "alone": ("mess", 100, ["--no-recovery", "--no-shield"]),
    "strays": ("strays", 100, []),
    "tidy": ("tidy", 100, []),
}


def call(*words):
    return subprocess.run(
        list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def ppd(*words):
    """In this process, so that many small scenes do not each wait for PyTorch to load."""
    with contextlib.redirect_stdout(io.StringIO()) as said:
        if status := command_line(list(map(str, words))):
            raise SystemExit(status)
    return said.getvalue()


def measure(args, scene, model, kind, count, options, before=None, after=None):
    referee = [sys.executable, args.referee]
    with tempfile.TemporaryDirectory() as folder:
        starts, paths = scene / "starts.csv", Path(folder) / "paths.csv"
        if not starts.exists():
            starts = Path(folder) / "starts.csv"
            drawn = ["--kind", kind, "--count", args.count or count, "--seed", args.seed]
            starts.write_text(call(*referee, "starts", scene, *drawn, *labelled(before)))
        began = time.monotonic()
        said = ppd(
            "simulate", model, "--starts", starts, "--out", paths, *options, *labelled(after)
        )
        seconds = time.monotonic() - began
        result = json.loads(call(*referee, "score", scene, starts, paths, *labelled(after)))
    shares = dict(
        zip(["shielded", "recovered", "recovering"], re.findall(r"[\d.]+%", said), strict=True)
    )
    return result | shares | {"seconds": round(seconds, 1), "reasons": said.splitlines()[3:]}


def labelled(label):
    return ["--label", label] if label else []


def results(args, scene):
    model = args.models / f"{scene.name}.safetensors"
    if not model.exists():
        began = time.monotonic()
        cap = ["--minutes", args.minutes] if args.minutes else []
        said = ppd("train", scene / "scene.yaml", scene / "layouts.csv", "--out", model, *cap)
        yield "train", {"seconds": round(time.monotonic() - began), "said": said.splitlines()[1:]}
    for test in args.tests:
        if test != "labels":
            yield test, measure(args, scene, model, *TESTS[test])
            continue
        labels = dict.fromkeys(each["label"] for each in read_description(model)["arrangements"])
        for before, after in itertools.permutations(labels, 2):
            yield f"{before} to {after}", measure(args, scene, model, *TESTS["tidy"], before, after)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("referee", type=Path)
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--models", type=Path, default=Path(__file__).parents[1] / "models")
    parser.add_argument("--tests", type=lambda text: text.split(","), default=[*TESTS, "labels"])
    parser.add_argument("--count", type=int, help="runs in each test, in place of the usual")
    parser.add_argument("--minutes", type=float, help="for each model that has to be trained")
    parser.add_argument("--seed", type=int, default=2027)
    args = parser.parse_args()
    for scene in args.scenes:
        for test, result in results(args, scene):
            print(json.dumps({"scene": scene.name, "test": test} | result), flush=True)


if __name__ == "__main__":
    main()
