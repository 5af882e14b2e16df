"""The referee's command line, for runs that pass through files as a user's do."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.figures import share
from benchmarks.product.processes import python


@dataclass(frozen=True)
class Referee:
    folder: Path
    room: Path  # scene.yaml, layouts.csv and the referee's tidy.yaml

    def command(self, name: str, *words: object) -> list[str]:
        """The arguments for Python."""
        return list(map(str, [self.folder / "referee.py", name, self.room, *words]))

    def draw(self, starts: Path, count: int, seed: int, *options: str) -> Path:
        drawn = python(*self.command("starts", "--count", count, "--seed", seed, *options))
        starts.write_text(drawn.output)
        return starts

    def score(self, starts: Path, paths: Path, *options: str) -> dict[str, Any]:
        return dict(json.loads(python(*self.command("score", starts, paths, *options)).output))


def success(summary: dict[str, Any]) -> str:
    return share(round(summary["success"] * summary["runs"]), summary["runs"])
