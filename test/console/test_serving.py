"""The console's server on loopback, with a stand-in for the node's client."""

import asyncio
import json
import re
import threading
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import pytest

pytest.importorskip("rclpy")

from ppd_ros.console.access import Access
from ppd_ros.console.console import Console
from ppd_ros.console.server import serve_pages
from ppd_ros.errors import PpdError
from ppd_ros.scene.scene_file import scene_to_text
from ppd_ros.scene.tables import read_layouts
from ppd_ros.supervisor.status import Status

SECRET = "a secret of some length"


@pytest.fixture
def served(dining_room, tmp_path, capsys):
    scene, layouts = dining_room[0], tmp_path / "layouts.csv"
    room = {"scene": json.loads(scene_to_text(scene)), "layouts": {}, "request": {}, "model": ""}
    calls, free = [], threading.Event()
    client = SimpleNamespace(
        room=room,
        status=Status("ready", ""),
        namespace="/",
        simulated=False,
        watch=lambda callback: None,
        mess=free.wait,
        stop=lambda: calls.append("stop"),
        preview=lambda **request: calls.append("preview"),
        start=lambda **request: calls.append("start"),
    )

    @asynccontextmanager
    async def serving(secret=""):
        access = Access.on("127.0.0.1", secret)
        task = asyncio.create_task(serve_pages(Console(client, layouts, 1), access, 0))
        while not (found := re.search(r"http://[\d.:]+", capsys.readouterr().out)):
            assert not task.done()
            await asyncio.sleep(0.01)
        async with aiohttp.ClientSession(found[0]) as session:

            async def page(secret=""):
                socket = await session.ws_connect("/socket", origin=found[0])
                await socket.send_str(secret)
                return socket

            yield SimpleNamespace(
                client=client, session=session, page=page, calls=calls, free=free, layouts=layouts
            )
        task.cancel()

    return serving


async def ask(socket, action, **values):
    await socket.send_json({"id": 1, "do": action, "with": values})
    return await answer(socket)


async def answer(socket):
    while "id" not in (message := await socket.receive_json(timeout=60)):
        pass
    return message


def test_other_sites_are_refused_by_host_and_by_origin(served):
    async def check():
        async with served() as site:
            page = await site.session.get("/")
            assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
            for host in ("other.example", "127.0.0.1.other.example", "[", ""):
                assert (await site.session.get("/", headers={"Host": host})).status in (400, 403)
            assert (await site.session.get("/..%2Faccess.py")).status == 404
            for origin in ("http://other.example", "http://127.0.0.1:1", "null", None):
                with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
                    await site.session.ws_connect("/socket", origin=origin)

    asyncio.run(check())


def test_without_the_secret_nothing_is_shown_or_done(served):
    async def check():
        async with served(SECRET) as site:
            for guess in ("", SECRET[:-1], json.dumps({"id": 1, "do": "stop", "with": {}})):
                assert (await (await site.page(guess)).receive()).data == 4401
            assert site.calls == []
            await ask(await site.page(SECRET), "stop")
            assert site.calls == ["stop"]

    asyncio.run(check())


def test_beyond_loopback_there_is_always_a_secret():
    assert [bool(Access.on(host).secret) for host in ("127.0.0.1", "::1", "localhost")] == [0] * 3
    for host in ("0.0.0.0", "::", "", "192.0.2.7", "hall.example"):
        access = Access.on(host)
        assert len(access.secret) >= 16 and not access.admits("")
        assert access.knows_host("192.0.2.7:8642") and not access.knows_host("other.example:8642")
    with pytest.raises(PpdError, match="16 or more"):
        Access.on("0.0.0.0", "1234")


def test_a_stop_overtakes_what_is_waiting_and_a_start_before_it_is_dropped(served):
    async def check():
        async with served() as site:
            page = await site.page()
            for number, action in enumerate(["mess", "start", "stop"]):
                await page.send_json({"id": number, "do": action, "with": {}})
            first = await answer(page)
            site.free.set()
            answers = [first, await answer(page), await answer(page)]
            assert [each["id"] for each in answers] == [2, 0, 1]
            assert site.calls == ["stop"]

    asyncio.run(check())


def test_during_a_run_previews_do_not_reach_the_node(served):
    async def check():
        async with served() as site:
            site.client.status = Status("tidying", "")
            assert "under way" in (await ask(await site.page(), "preview"))["refusal"]["what"]
            assert site.calls == []

    asyncio.run(check())


def test_two_pages_lose_no_layout_and_bad_ones_change_nothing(served, dining_room):
    scene, poses = dining_room[0], dining_room[1].tolist()

    async def check():
        async with served() as site:
            pages = [await site.page(), await site.page()]
            saves = [ask(each, "save", label=f"é {k}", poses=poses) for k, each in enumerate(pages)]
            await asyncio.gather(*saves)
            assert sorted(read_layouts(site.layouts, scene).labels) == ["é 0", "é 1"]
            before = site.layouts.read_bytes()
            for values, why in [
                ({"label": " ", "poses": poses}, "a name"),
                ({"label": "\ud800", "poses": poses}, "a name"),
                ({"label": "=1+1", "poses": poses}, "spreadsheet"),
                ({"label": "a", "poses": poses[1:]}, "each of 7"),
                ({"label": "a", "poses": [["x", 0, 0]] * 7}, "each of 7"),
                ({"label": "a", "poses": [poses[0]] * 7}, "overlaps"),
                ({"label": "a", "poses": [None] * 7}, "empty"),
            ]:
                assert why in (await ask(pages[0], "save", **values))["refusal"]["what"]
            assert site.layouts.read_bytes() == before

    asyncio.run(check())
