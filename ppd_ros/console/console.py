"""What the pages are shown, and what they can ask. All of it goes through the client."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ppd_ros.console.advice import explain
from ppd_ros.console.drafts import read_draft, touching
from ppd_ros.console.lessons import Lessons
from ppd_ros.errors import NotReady, PpdError
from ppd_ros.evaluation.plan import plan_of
from ppd_ros.ros.client import Client, EmptyPlace, Status
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.scene_file import scene_from_text
from ppd_ros.scene.tables import append_layout
from ppd_ros.scene.text import to_word
from ppd_ros.supervisor.parameters import ASKED

LEASE = 0.7  # s; with the step that acts on it, the room pauses within a second of a page's loss
START_WITHIN = 1.5  # s; nothing may begin to move long after the button was pressed
LOOK_PERIOD = 0.2  # s between looks for a new room, or for changes to the layouts file
LONGEST_LABEL = 60  # characters


class Console:
    def __init__(self, client: Client, layouts: Path | None, minutes: float) -> None:
        """`layouts` stands in for the node's layouts file. Training takes `minutes` at most."""
        self._client, self._layouts = client, layouts and layouts.expanduser().absolute()
        self._lessons = Lessons(minutes)
        self._room: dict[str, Any] | None = None  # as the node describes it
        self._shown_room: dict[str, Any] | None = None
        self._scene: Scene | None = None
        self._status: tuple[Status | None, dict[str, Any] | None] = None, None
        self._view: dict[str, Any] | None = None
        self._floor: dict[str, Any] | None = None  # apart, as it seldom needs sending again
        self._viewed_at = 0.0
        self._attendant: tuple[object, str] = None, ""  # a page, and the run that it answers for
        self._halts = 0
        self._turn = asyncio.Lock()  # the node is asked one thing at a time, but for halts
        self._checking = asyncio.Lock()  # so that checks never take the thread that a halt needs
        client.watch(self._on_view)

    async def keep_current(self) -> None:
        try:
            while True:
                if (room := self._client.room) and room is not self._room:
                    self._enter(room)
                if self._scene and self._room:
                    path = self._layouts or self._room["layouts_file"]
                    await self._lessons.look(path and Path(path), self._scene, self._room["model"])
                await asyncio.sleep(LOOK_PERIOD)
        finally:
            await self._lessons.cancel()

    def frame(self) -> dict[str, Any]:
        if (status := self._client.status) is not self._status[0]:
            self._status = status, _explained(status) if status else None
        return {
            "room": self._shown_room,
            "status": self._status[1],
            "view": self._view,
            "floor": self._floor,
            "age": round(time.monotonic() - self._viewed_at, 1),
            "simulated": self._client.simulated,
            "saved": self._lessons.saved,
            "training": self._lessons.training,
        }

    def seen_by(self, page: object) -> None:
        attendant, run = self._attendant
        if page is attendant:
            self._client.attend(run)

    async def do(self, page: object, action: str, values: dict[str, Any]) -> Any:
        client, lessons, scene = self._client, self._lessons, self._scene
        if action in ("stop", "pause"):
            self._halts += 1
            return await asyncio.to_thread(client.stop if action == "stop" else client.pause)
        if not (scene and client.status):
            raise PpdError("no tidy node answers")
        request = {key: values[key] for key in ASKED if key in values}
        match action:
            case "preview":
                if client.status.running:  # even a refusal would take some of the node's time
                    raise NotReady("a run is under way")
                preview = await self._in_turn(lambda: client.preview(**request))
                return asdict(preview) | {
                    "advice": explain(preview.obstruction),
                    "empty": _gaps(preview.empty),
                }
            case "start":
                await self._move(
                    page, lambda: client.start(wait=START_WITHIN, lease=LEASE, **request).name
                )
            case "resume":
                run = client.status.run
                await self._move(page, lambda: client.resume() and run)
            case "keep out":
                await self._in_turn(lambda: client.keep_out(values["corners"]))
            case "lift":
                await self._in_turn(lambda: client.lift(values["name"]))
            case "mess":
                await self._in_turn(client.mess)
            case "capture":
                label, path = _label(values), lessons.path()
                await self._in_turn(lambda: client.capture(label, path, request.get("absent")))
            case "check":
                async with self._checking:
                    found = await asyncio.to_thread(touching, scene, read_draft(scene, values))
                return np.flatnonzero(found).tolist()
            case "save":
                label, path, poses = _label(values), lessons.path(), read_draft(scene, values)
                absent = np.array(scene.names)[np.isnan(poses[:, 0])].tolist()
                if len(absent) == len(poses):
                    raise PpdError("the floor is empty; add something to it first")
                await self._in_turn(lambda: append_layout(path, scene, label, poses, absent))
            case "train":
                lessons.train()
            case "cancel training":
                await lessons.cancel()
            case "use":
                model = lessons.trained()
                await self._in_turn(lambda: client.load(model))
            case _:
                raise PpdError(f"a page cannot ask to {action!r}")
        return None

    async def _in_turn(self, call: Callable[[], Any]) -> Any:
        async with self._turn:
            return await asyncio.to_thread(call)

    async def _move(self, page: object, call: Callable[[], str]) -> None:
        """`call` sets a run going, and names it. A halt asked meanwhile has the last word."""
        halts = self._halts
        async with self._turn:
            if halts == self._halts:
                self._attendant = page, await asyncio.to_thread(call)
                if halts != self._halts:
                    with suppress(PpdError):  # it has been stopped already
                        await asyncio.to_thread(self._client.pause)

    def _enter(self, room: dict[str, Any]) -> None:
        self._room, self._scene = room, scene_from_text(json.dumps(room["scene"]), "tidy/room")
        self._shown_room = {
            "name": self._client.namespace.strip("/"),
            "plan": plan_of(self._scene),
            "layouts": list(room["layouts"].items()),
            "request": room["request"],
        }

    def _on_view(self, view: dict[str, Any]) -> None:
        self._floor, self._view, self._viewed_at = view.pop("floor"), view, time.monotonic()


def _explained(status: Status) -> dict[str, Any]:
    return asdict(status) | {
        "advice": explain(status.reason),
        "troubles": [{"name": name, **explain(why)} for name, why in status.troubles.items()],
        "empty": _gaps(status.empty),
    }


def _gaps(empty: list[EmptyPlace]) -> list[dict[str, Any]]:
    return [asdict(each) | explain(each.cause) for each in empty]


def _label(values: dict[str, Any]) -> str:
    label = to_word(text) if isinstance(text := values.get("label"), str) else ""
    if not (0 < len(label) <= LONGEST_LABEL and all(map(_is_text, label))):
        raise PpdError(f"give the layout a name, of 1 to {LONGEST_LABEL} characters")
    return label


def _is_text(character: str) -> bool:
    """Half of a surrogate pair could not be written, and a control character not be read back."""
    return character >= " " and not "\ud800" <= character <= "\udfff"
