"""The Python client of a running tidy node. `ppd tidy` and the console both use it."""

from __future__ import annotations

import json
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import rclpy
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rclpy.validate_namespace import validate_namespace
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger

from ppd_ros.errors import NotReady, PpdError
from ppd_ros.ros.heartbeat import EXITING, HEARTBEAT
from ppd_ros.ros.remote import ANSWER_TIMEOUT, not_found
from ppd_ros.ros.requests import WAITING, new_run_name
from ppd_ros.ros.session import LATCHED
from ppd_ros.supervisor.status import EmptyPlace, Preview, Status, from_json

__all__ = ["Client", "EmptyPlace", "NotReady", "PpdError", "Preview", "Run", "Status"]

GONE_AFTER = 5.0  # s without a heartbeat
POLL = 0.1  # s
LOAD_TIMEOUT = 180.0  # s; a node's first model may have to compile its kernels
RETRY = 0.25  # s; one late pose is enough for a start to be refused
TRIGGERS = ("stop", "pause", "resume")
REQUESTS = ("run", "preview", "capture_as", "zone", "set_parameters_atomically")


class Client:
    """It has a ROS context and a thread of its own, and any thread may call it.

    A request is keywords named as the node's parameters, whose values stand for those left out.
    Refusals are `PpdError`s.
    """

    def __init__(self, namespace: str = "", wait: float | None = 15.0) -> None:
        """Waits up to `wait` [s] for the node; with None, not at all."""
        self.status: Status | None = None
        self.result: Status | None = None  # of the last run, whoever started it
        self.room: dict[str, Any] | None = None
        self._runs: WeakValueDictionary[str, Run] = WeakValueDictionary()
        self._heard_at, self._stops, self._closing = -math.inf, 0, False
        self._context = rclpy.Context()
        try:
            validate_namespace("/" + namespace.removeprefix("/"))
            self._context.init(args=[])
            name = f"tidy_client_{new_run_name()}"
            self._node = node = Node(
                name, namespace=namespace, context=self._context, start_parameter_services=False
            )
        except (NameValidationException, RuntimeError) as error:
            raise PpdError(f"ROS refuses the namespace or the environment: {error}") from error
        # All are made now: a stop must not wait for discovery.
        kinds = dict.fromkeys(TRIGGERS, Trigger) | dict.fromkeys(REQUESTS, SetParametersAtomically)
        self._services: dict[str, Any] = {
            name: node.create_client(kind, f"tidy/{name}") for name, kind in kinds.items()
        }
        self._mess: Any = node.create_client(Trigger, "room/mess")
        self._attendance = node.create_publisher(String, "tidy/attend", qos_profile_sensor_data)
        node.create_subscription(String, "tidy/status", self._on_status, LATCHED)
        node.create_subscription(String, "tidy/result", self._on_result, LATCHED)
        node.create_subscription(String, "tidy/room", self._on_room, LATCHED)
        node.create_subscription(Bool, HEARTBEAT, self._on_beat, qos_profile_sensor_data)
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()
        try:
            if wait is not None and not _until(lambda: self.connected, wait):
                raise not_found(node)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """A run that has no lease goes on."""
        self._closing = True
        self._thread.join()
        self._node.destroy_node()
        self._context.try_shutdown()

    @property
    def connected(self) -> bool:
        ready = all(service.service_is_ready() for service in self._services.values())
        return bool(ready and self.status and self.room and self.silence < GONE_AFTER)

    @property
    def silence(self) -> float:
        """The time [s] since the node was last heard."""
        return time.monotonic() - self._heard_at

    def preview(self, label: str | None = None, **request: Any) -> Preview:
        """Where things would go, and how long it would take. Nothing moves."""
        return from_json(Preview, self._ask("preview", {"label": label, **request}))

    def start(
        self, label: str | None = None, *, wait: float = 15.0, lease: float = 0.0, **request: Any
    ) -> Run:
        """Waits up to `wait` [s] for the room to be ready, and begins a run.

        With a `lease` [s], the run pauses unless `Run.attend` is called that often.
        """
        run, stops, deadline = Run(self), self._stops, time.monotonic() + wait
        self._runs[run.name] = run
        values = {"label": label, "run": run.name, "lease": float(lease), **request}
        while stops == self._stops:
            try:
                run.message = self._ask("run", values)
            except NotReady:
                if time.monotonic() > deadline:
                    raise
                time.sleep(RETRY)
                continue
            except (_Unanswered, KeyboardInterrupt):
                with suppress(PpdError):
                    self.stop()  # or a node that is merely slow would start with nobody watching
                raise
            if stops == self._stops:
                return run
            self.stop()  # the other thread's stop may have overtaken the start
        raise PpdError("the room was stopped before the run began")

    def pause(self) -> str:
        return self._trigger(self._services["pause"])

    def resume(self) -> str:
        return self._trigger(self._services["resume"])

    def stop(self) -> str:
        """Stops everything, whoever started it."""
        self._stops += 1
        return self._trigger(self._services["stop"])

    def attend(self, run: str) -> None:
        """Renews the lease of the run of that name."""
        self._attendance.publish(String(data=run))

    def capture(
        self,
        label: str,
        layouts_file: str | os.PathLike | None = None,
        absent: Sequence[str] | None = None,
    ) -> str:
        """Appends the room as it stands to a layouts file on the node's machine."""
        values = {"label": label, "layouts_file": layouts_file, "absent": absent}
        return self._ask("capture_as", values)

    def keep_out(self, corners: Sequence[float], name: str | None = None) -> str:
        """Keeps objects out of the rectangle (x, y, x, y), at any time. Returns the zone's name."""
        return self._ask("zone", {"name": name, "corners": [float(each) for each in corners]})

    def lift(self, zone: str) -> None:
        self._ask("zone", {"name": zone})

    def load(
        self, model: str | os.PathLike | None = None, scene: str | os.PathLike | None = None
    ) -> None:
        """Between runs, gives the node another model or scene, from files on its machine."""
        self._ask("set_parameters_atomically", {"model": model, "scene": scene}, LOAD_TIMEOUT)

    def watch(self, callback: Callable[[dict[str, Any]], None]) -> None:
        """Calls `callback`, in the client's thread, with each message of `tidy/view`."""
        self._node.create_subscription(
            String,
            "tidy/view",
            lambda view: callback(json.loads(view.data)),
            qos_profile_sensor_data,
        )

    @property
    def namespace(self) -> str:
        return self._node.get_namespace()

    @property
    def simulated(self) -> bool:
        """Whether the room is a simulated one that `mess` can mess up."""
        return self._mess.service_is_ready()

    def mess(self) -> str:
        return self._trigger(self._mess)

    def _trigger(self, service: Any) -> str:
        reply = self._call(service, Trigger.Request(), ANSWER_TIMEOUT)
        if not reply.success:
            raise PpdError(reply.message)
        return reply.message

    def _ask(self, name: str, values: Mapping[str, Any], timeout: float = ANSWER_TIMEOUT) -> str:
        given = [_parameter(key, value) for key, value in values.items() if value is not None]
        request = SetParametersAtomically.Request(parameters=given)
        result = self._call(self._services[name], request, timeout).result
        if result.successful:
            return result.reason
        kind = NotReady if result.reason.startswith(WAITING) else PpdError
        raise kind(result.reason.removeprefix(WAITING))

    def _call(self, service: Any, request: Any, timeout: float) -> Any:
        future = service.call_async(request)
        _until(lambda: future.done() or self._exited, timeout)
        if not future.done():
            raise _Unanswered(f"{service.srv_name} did not answer; is the node running?")
        return future.result()

    @property
    def _exited(self) -> bool:
        said = self.status and (self.status.state, self.status.reason) == EXITING
        return bool(said) and self.silence > RETRY

    def _spin(self) -> None:
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self._node)
        while not self._closing:
            executor.spin_once(timeout_sec=POLL)
        executor.shutdown()

    def _on_status(self, message: String) -> None:
        self.status = status = from_json(Status, message.data)
        if (run := self._runs.get(status.run)) and status.running and not run.result:
            run.status = status

    def _on_result(self, message: String) -> None:
        self.result = result = from_json(Status, message.data)
        if run := self._runs.get(result.run):
            run.status = run.result = result

    def _on_room(self, message: String) -> None:
        self.room = json.loads(message.data)

    def _on_beat(self, _: Bool) -> None:
        self._heard_at = time.monotonic()


class Run:
    """One run. Once it is over, its methods leave the node and any later run alone."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.name = new_run_name()
        self.message = ""  # the node's answer to the start
        self.status = Status("tidying", "starting", run=self.name)
        self.result: Status | None = None

    def follow(self) -> Iterator[Status]:
        """The status ten times a second. The last is the result."""
        began = time.monotonic()
        while not _until(lambda: self.result, POLL):
            if min(self._client.silence, time.monotonic() - began) > GONE_AFTER:
                gone = "since the node no longer answers"
                self.status = self.result = replace(self.status, state="stopped", reason=gone)
            else:
                yield self.status
        yield self.status

    def wait(self) -> Status:
        for _ in self.follow():
            pass
        return self.status

    def attend(self) -> None:
        self._client.attend(self.name)

    def pause(self) -> None:
        if not self.result:
            self._client.pause()

    def resume(self) -> None:
        if not self.result:
            self._client.resume()

    def cancel(self) -> Status:
        if not self.result:
            self._client.stop()
        return self.wait()


class _Unanswered(PpdError):
    pass


def _parameter(name: str, value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.path.abspath(value)
    elif name == "use" and isinstance(value, Mapping):
        value = ",".join(f"{kind}={count}" for kind, count in value.items())
    elif name == "move" and isinstance(value, (list, tuple)):
        value = ",".join(map(str, value))
    elif isinstance(value, (list, tuple, set)):
        value = list(value) or [""]  # an empty list has no type
    try:
        return Parameter(name, value=value).to_parameter_msg()
    except (TypeError, ValueError) as error:
        raise PpdError(f"{name} is {value!r}; it must be text or a list of names") from error


def _until(condition: Callable[[], Any], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return bool(condition())
