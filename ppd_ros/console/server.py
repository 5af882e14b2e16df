"""Serves the page's files, and a WebSocket for each page that is open."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import segno
from aiohttp import WSCloseCode, WSMsgType, web

from ppd_ros.console.access import Access
from ppd_ros.console.advice import explain
from ppd_ros.console.console import Console
from ppd_ros.errors import NotReady, PpdError
from ppd_ros.evaluation.plan import WEB

FILES = {
    path.name: path for each in (WEB, Path(__file__).with_name("web")) for path in each.iterdir()
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
FRAME_PERIOD = 0.05  # s
IN_FLIGHT = 4  # frames that a page has not drawn; a slow one gets fewer, and never old ones
LARGEST_MESSAGE = 1 << 20  # bytes; a layout of 10,000 objects
SILENT_FOR = 20.0  # s after which a socket is given up
WRONG_SECRET = 4401  # a WebSocket's closing code, from the range for applications


async def serve_pages(console: Console, access: Access, port: int) -> None:
    """Until it is cancelled."""
    site = _Site(console, access)
    app = web.Application(middlewares=[site.check])
    app.add_routes([web.get("/socket", site.socket), web.get("/{name:[^/]*}", site.file)])
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, access.host, port).start()
        except OSError as error:
            raise PpdError(
                f"cannot listen on {access.host}, port {port}: {error.strerror}; "
                "give another --host or --port"
            ) from error
        site.link = access.link(runner.addresses[0][1])
        if access.secret:
            segno.make_qr(site.link).terminal(compact=True)
        print(f"the console is at {site.link}", flush=True)
        await console.keep_current()
    finally:
        await runner.cleanup()


class _Site:
    def __init__(self, console: Console, access: Access) -> None:
        self._console, self._access, self.link = console, access, ""

    @web.middleware
    async def check(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        if not self._access.knows_host(request.headers.get("Host", "")):
            raise web.HTTPForbidden(text="Open the address that `ppd console` printed.")
        return await handler(request)

    async def file(self, request: web.Request) -> web.StreamResponse:
        """The files hold nothing of the room, so they need no secret."""
        if not (path := FILES.get(request.match_info["name"] or "index.html")):
            raise web.HTTPNotFound()
        return web.FileResponse(path, headers=HEADERS)

    async def socket(self, request: web.Request) -> web.StreamResponse:
        if not self._access.knows_origin(request.headers.get("Origin", ""), request.host):
            raise web.HTTPForbidden(text="Only the console's own page may connect.")
        socket = web.WebSocketResponse(
            max_msg_size=LARGEST_MESSAGE, compress=False, heartbeat=SILENT_FOR
        )
        await socket.prepare(request)
        with suppress(ConnectionError, TypeError, asyncio.TimeoutError):
            if not self._access.admits(await socket.receive_str(timeout=SILENT_FOR)):
                await socket.close(code=WRONG_SECRET)
                return socket
            code = self._access.secret and segno.make_qr(self.link).svg_data_uri(light="white")
            await socket.send_json({"invitation": code})
            await _Page(self._console, socket).converse()
        return socket


class _Page:
    """It answers each frame with `seen`. It asks `{id, do, with}`, and gets `{id, …}`."""

    def __init__(self, console: Console, socket: web.WebSocketResponse) -> None:
        self._console, self._socket = console, socket
        self._unseen = 0
        self._answers: set[asyncio.Task] = set()

    async def converse(self) -> None:
        showing = asyncio.create_task(self._show())
        try:
            async for message in self._socket:
                if message.data == "seen":
                    self._unseen = max(self._unseen - 1, 0)
                    self._console.seen_by(self)
                elif message.type == WSMsgType.TEXT and (asked := _question(message.data)):
                    # Each has a task of its own, so that Stop waits for nothing.
                    self._answers.add(task := asyncio.create_task(self._answer(*asked)))
                    task.add_done_callback(self._answers.discard)
                else:
                    await self._socket.close(code=WSCloseCode.UNSUPPORTED_DATA)
        finally:
            showing.cancel()

    async def _show(self) -> None:
        shown: dict[str, Any] = {}
        with suppress(ConnectionError):
            while True:
                if self._unseen < IN_FLIGHT:
                    self._unseen += 1
                    frame = self._console.frame()
                    news = {key: new for key, new in frame.items() if shown.get(key, ...) != new}
                    shown = frame
                    await self._socket.send_json({"frame": news})
                await asyncio.sleep(FRAME_PERIOD)

    async def _answer(self, number: int, action: str, values: dict[str, Any]) -> None:
        answer: dict[str, Any]
        try:
            answer = {"value": await self._console.do(self, action, values)}
        except PpdError as error:
            answer = {"refusal": explain(str(error)) | {"passing": isinstance(error, NotReady)}}
        except Exception as error:  # the page must hear of it, or it would wait for ever
            logging.exception("the console has failed to %s", action)
            answer = {"refusal": explain(f"the console has failed: {error!r}")}
        with suppress(ConnectionError):
            await self._socket.send_json({"id": number, **answer})


def _question(text: str) -> tuple[int, str, dict[str, Any]] | None:
    with suppress(ValueError, RecursionError):
        match json.loads(text):
            case {"id": int(number), "do": str(action), "with": dict(values)}:
                return number, action, values
    return None
