"""The user's layouts file, and training on it in a process that yields to everything else."""

from __future__ import annotations

import asyncio
import hashlib
import json
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Any

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.scene_file import scene_to_text
from ppd_ros.scene.tables import read_layouts
from ppd_ros.supervisor.status import listed_poses


class Lessons:
    """A model is named after the file's contents. So none replaces a model of other layouts, and
    a console that is started again still knows what has been learned."""

    def __init__(self, minutes: float) -> None:
        self.saved: dict[str, Any] | None = None  # None without a file to teach into
        self.training: dict[str, Any] | None = None  # the one under way, or the last
        self._minutes = minutes
        self._path: Path | None = None
        self._out: Path | None = None
        self._job: dict[str, Any] = {}
        self._read: object = None
        self._contents: dict[str, Any] = {}
        self._task: asyncio.Task | None = None

    def path(self) -> Path:
        if not self._path:
            raise PpdError("there is no layouts file; start the console with --layouts FILE.csv")
        return self._path

    def trained(self) -> Path:
        if not (self._out and self._out.is_file()):
            raise PpdError("the layouts have changed since the last training; train again")
        return self._out

    async def look(self, path: Path | None, scene: Scene, model: str) -> None:
        """Follows the file, whoever changes it. `model` is the one that the node has."""
        self._path = path or None
        if not path:
            self.saved = None
            return
        version = None
        with suppress(OSError):
            version = path.stat().st_mtime_ns, path.stat().st_size
        if (path, version, scene) != self._read:
            self._read = path, version, scene
            empty = not (version and version[1])
            self._contents, self._out = await asyncio.to_thread(_read, path, scene, empty)
            self._job = {"scene": scene_to_text(scene), "layouts": str(path)}
        self._job["model"] = model
        trained = self._out if self._out and self._out.is_file() else None
        self.saved = self._contents | {
            "file": str(path),
            "trained": trained and str(trained),
            "used": bool(trained) and str(trained and trained.resolve()) == model,
        }

    def train(self) -> None:
        if self._task and not self._task.done():
            raise PpdError("training is under way already")
        if not self._out:
            raise PpdError(self._contents.get("problem") or "save a layout first")
        job = self._job | {"out": str(self._out), "seconds": 60 * self._minutes}
        self.training = {"stage": "reading", "seconds": 0, "most": job["seconds"]}
        self._task = asyncio.create_task(self._train(job))

    async def cancel(self) -> None:
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])
            self.training = None

    async def _train(self, job: dict[str, Any]) -> None:
        began, command = time.monotonic(), [sys.executable, "-m", "ppd_ros.console.trainer"]
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, start_new_session=True
        )
        assert process.stdin and process.stdout and self.training
        try:
            process.stdin.write(json.dumps(job).encode())
            process.stdin.close()
            while not process.stdout.at_eof():
                news = {}
                with suppress(asyncio.TimeoutError, ValueError):  # Warp prints there too
                    news = json.loads(await asyncio.wait_for(process.stdout.readline(), 0.5))
                self.training = self.training | news | {"seconds": round(time.monotonic() - began)}
            if await process.wait() or self.training["stage"] not in ("done", "failed"):
                problem = "training has broken off; the console's terminal says why"
                self.training = self.training | {"stage": "failed", "problem": problem}
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()


def _read(path: Path, scene: Scene, empty: bool) -> tuple[dict[str, Any], Path | None]:
    """Each label with its count and its newest example, and the name of their model."""
    if empty:
        return {"layouts": [], "problem": ""}, None
    try:
        layouts = read_layouts(path, scene)
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
    except (PpdError, OSError) as error:
        return {"layouts": [], "problem": str(error)}, None
    newest, counts = dict(zip(layouts.labels, layouts.poses, strict=True)), Counter(layouts.labels)
    listing = [[label, listed_poses(poses), counts[label]] for label, poses in newest.items()]
    return {"layouts": listing, "problem": ""}, path.with_name(f"{path.stem}-{digest}.safetensors")
