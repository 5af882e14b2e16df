"""The other side of the topics: a room that the test plays, and the processes that it starts."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool, String

from ppd_ros.ros.heartbeat import HEARTBEAT
from ppd_ros.ros.remote import Remote
from ppd_ros.ros.room_node import scan_message
from ppd_ros.ros.session import connect
from ppd_ros.scene.poses import difference
from ppd_ros.sensing.messages import read_twist
from ppd_ros.simulation.lidars import SCAN_RATE
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.room_settings import RoomSettings

PATIENCE = 120.0  # s; only a failing test waits this long, and a cold start compiles kernels
LONGEST_TICK = 0.1  # s; the room stands still while a busy machine holds the test up for longer


class Bench:
    def __init__(self, stack, namespace):
        self.namespace, self._stack, self._processes = namespace, stack, []
        self.session = stack.enter_context(connect("bench", namespace, signals=()))
        self.node, self.remote = self.session.node, Remote(self.session)

    def spawn(self, *arguments):
        output = self._stack.enter_context(tempfile.TemporaryFile("a+"))  # noqa: SIM115
        process = subprocess.Popen([sys.executable, *arguments], stdout=output, stderr=output)
        process.output = lambda: (output.seek(0), output.read())[1]
        self._stack.callback(_end, process)
        self._processes.append(process)
        return process

    def ros_arguments(self, parameters):
        arguments = ["--ros-args", "-r", f"__ns:={self.namespace}"]
        for name, value in parameters.items():
            arguments += ["-p", f"{name}:={json.dumps(value, default=str)}"]
        return arguments

    def start_node(self, program, **parameters):
        return self.spawn("-m", f"ppd_ros.ros.{program}", *self.ros_arguments(parameters))

    def ppd(self, *arguments):
        return self.spawn("-m", "ppd_ros.cli.main", *map(str, arguments))

    def finish(self, process):
        self.wait(lambda: process.poll() is not None)
        return process.returncode, process.output()

    def wait(self, condition):
        if not self.session.spin(PATIENCE, condition):
            outputs = "\n".join(process.output() for process in self._processes)
            raise AssertionError(f"gave up waiting, in the state '{self.remote.state}'\n{outputs}")

    def wait_for(self, *words, saying=""):
        def reached():
            state = self.remote.state
            return state and state.word in words and saying in state.reason

        self.wait(reached)

    def wait_for_silence(self, room):
        """Until the node has taken ten steps in a row, and no command has come in them."""
        beats, count = self.collect(Bool, HEARTBEAT, qos_profile_sensor_data), None

        def silent():
            nonlocal count
            if count != (count := room.command_count()) or (beats and beats[-1].data):
                beats.clear()
            return len(beats) >= 10

        self.wait(silent)

    def start_run(self):
        return self.insist("start")

    def insist(self, service):
        """Asks until it is accepted: on a loaded machine, poses may be late at any moment."""
        self.remote.find(PATIENCE)
        until = time.monotonic() + PATIENCE
        while not (reply := self.remote.trigger(service)).success:
            assert time.monotonic() < until, reply.message
            self.session.spin(0.2)
        return reply.message

    def collect(self, kind, topic, qos=10):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages


def _end(process):
    process.send_signal(signal.SIGCONT)
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Room:
    """Bases that never time out. Every second one takes a plain `Twist`."""

    def __init__(self, bench, scene, poses, boxes=()):
        """With `boxes`, each object has a lidar."""
        self._node, self.scene = bench.node, scene
        settings = RoomSettings(command_timeout=0.0, scan_rate=SCAN_RATE * bool(boxes))
        self.simulated = SimulatedRoom(scene, poses, settings, boxes=boxes)
        self._scanners = [
            self._node.create_publisher(LaserScan, f"{name}/scan", qos_profile_sensor_data)
            for name in scene.names * bool(boxes)
        ]
        self.commands = [[] for _ in scene.names]
        self.heard_at = np.zeros(len(poses))  # s, monotonic; the last command to move
        self.path = []
        self.wiring = lambda index, command: (index, command)
        self._publishers = []
        for index, name in enumerate(scene.names):
            kind, obey = Twist if index % 2 else TwistStamped, partial(self._obey, index)
            self._node.create_subscription(kind, f"{name}/cmd_vel", obey, 10)
            self._publishers.append(
                self._node.create_publisher(PoseStamped, f"{name}/pose", qos_profile_sensor_data)
            )
        self._began, self._view = time.time(), None
        self._node.create_timer(0.01, self._tick)

    def place(self, poses):
        self.simulated.place(poses)
        self.path.clear()
        for commands in self.commands:
            commands.clear()

    def watch_view(self):
        def keep(message):
            self._view = message.data

        self._node.create_subscription(String, "tidy/view", keep, qos_profile_sensor_data)

    def is_seen(self):
        """After `watch_view`: whether the node has the objects where they are.

        A run that starts before that would take `place` for a jump of the poses.
        """
        seen = json.loads(self._view)["poses"] if self._view else [None]
        if None in seen or len(seen) != len(self.scene.names):
            return False
        return not (np.abs(difference(np.array(seen), self.simulated.poses)) > 0.02).any()

    def moving(self):
        return any(commands and any(commands[-1]) for commands in self.commands)

    def command_count(self):
        return sum(map(len, self.commands))

    def _obey(self, index, message):
        self.commands[index].append(command := read_twist(message))
        if any(command):
            self.heard_at[index] = time.monotonic()
        self.simulated.send(*self.wiring(index, command))

    def _tick(self):
        self._began = max(self._began, time.time() - self.simulated.time - LONGEST_TICK)
        for stamp, poses, _, scans in self.simulated.advance(time.time() - self._began):
            self.path.append(self.simulated.poses.copy())
            for index, pose in poses.items():
                message = PoseStamped()
                fill_header(message, self._began + stamp, self.scene.frame)
                fill_pose(message.pose.position, message.pose.orientation, pose)
                self._publishers[index].publish(message)
            for index, scan in scans.items():
                self._scanners[index].publish(scan_message(scan, message.header.stamp))


def fill_header(message, seconds, frame):
    header = message.header
    header.stamp.sec, header.stamp.nanosec = divmod(round(seconds * 1e9), 10**9)
    header.frame_id = frame


def fill_pose(at, turn, pose):
    at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = map(float, pose)
