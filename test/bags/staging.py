"""Bags of a room whose true motion is known, made without the package's simulator."""

import json
from dataclasses import dataclass, field

import numpy as np
from rosbags.typesys import Stores, get_typestore

from ppd_ros.bags.recorder import Recorder

TYPES = get_typestore(Stores.ROS2_JAZZY)
EPOCH = 1.7e9  # s
TICK = 1 / 300  # s of the true motion; poses are taken every tenth, commands sent every 15th
NOISE = np.array([0.002, 0.002, 0.005])
LATENCY = 0.03  # s


def make(kind, *fields):
    return TYPES.types[kind.replace("/", "/msg/")](*fields)


def header(stamp, frame):
    return make("std_msgs/Header", time_message(stamp), frame)


def time_message(time):
    return make("builtin_interfaces/Time", *divmod(round(time * 1e9), 10**9))


def quaternion(yaw):
    return make("geometry_msgs/Quaternion", 0.0, 0.0, np.sin(yaw / 2), np.cos(yaw / 2))


def pose_message(stamp, pose, frame="map"):
    point = make("geometry_msgs/Point", pose[0], pose[1], 0.0)
    body = make("geometry_msgs/Pose", point, quaternion(pose[2]))
    return make("geometry_msgs/PoseStamped", header(stamp, frame), body)


def tf_message(stamp, pose, frame, child):
    shift = make("geometry_msgs/Vector3", pose[0], pose[1], 0.0)
    body = make("geometry_msgs/Transform", shift, quaternion(pose[2]))
    link = make("geometry_msgs/TransformStamped", header(stamp, frame), child, body)
    return make("tf2_msgs/TFMessage", [link])


def twist_message(command, frame=None):
    linear = make("geometry_msgs/Vector3", command[0], command[1], 0.0)
    twist = make("geometry_msgs/Twist", linear, make("geometry_msgs/Vector3", 0.0, 0.0, command[2]))
    return twist if frame is None else make("geometry_msgs/TwistStamped", header(1, frame), twist)


def text_message(text):
    return make("std_msgs/String", text)


def serialised(message):
    return bytes(TYPES.serialize_cdr(message, message.__msgtype__))


def record(folder, messages):
    """`messages` are (log time [s], topic, message), and are written in the order given."""
    recorder = Recorder(folder)
    for time, topic, message in messages:
        recorder.write(topic, message.__msgtype__, round(time * 1e9), serialised(message))
    recorder.close()
    return folder


@dataclass
class Stage:
    """A timeline to which stands and runs are added in turn."""

    names: tuple
    gains: np.ndarray = None
    delay: float = 0.06
    lag: float = 0.1
    path: list = field(default_factory=list)  # true poses, one for each tick
    commands: list = field(default_factory=list)  # time, and (objects, 3)
    states: list = field(default_factory=lambda: [(0.0, "ready to start")])

    def __post_init__(self):
        if self.gains is None:
            self.gains = np.random.default_rng(1).uniform(0.9, 1.1, (len(self.names), 3))

    @property
    def now(self):
        return len(self.path) * TICK

    def stand(self, seconds, poses=None):
        self.path += [self.path[-1] if poses is None else poses] * round(seconds / TICK)
        return self

    def run(self, end, movers, stop_after=None, word="tidy", seconds=4.0):
        """`movers` are put 0.8 m back from `end`, and curve into it. Returns the true path."""
        phase = np.arange(round((seconds + 1.0) / TICK)) // 15 * 15 * TICK / seconds
        swell = np.clip(6 * np.minimum(phase, 1 - phase), 0.0, 1.0)[:, None]
        wave = np.column_stack(
            [0.22 + 0.04 * np.sin(9 * phase), 0.22 * np.clip(5 * (0.65 - phase), 0, 1)]
        )
        profile = swell * np.column_stack([wave, 0.5 * np.clip(5 * (0.6 - phase), 0, 1)])
        commands = profile[:, None] * np.isin(np.arange(len(end)), movers)[:, None]
        whole = self._driven(np.zeros_like(end), commands)[-1]
        heading = end[:, 2] - whole[:, 2]
        start = np.column_stack([end[:, :2] - _turned(whole[:, :2], heading), heading])
        if stop_after:
            commands[round(stop_after / TICK) :] = 0.0
        self.stand(1.5, start)
        self.states += [
            (self.now, "tidying 0 of 80"),
            (self.now + (stop_after or seconds + 0.6), word),
        ]
        self.commands += [(self.now + i * TICK, commands[i]) for i in range(0, len(commands), 15)]
        path = self._driven(start, commands)
        self.path += list(path)
        self.stand(1.0)
        return path

    def messages(self, pose_topic="/{}/pose", namespace="", only_poses=False, garble=None):
        """`garble` gets a time, an object's index and its sensed pose, and gives what is sent."""
        rng, found = np.random.default_rng(2), []
        for tick in range(0, len(self.path), 10):
            time, sensed = tick * TICK, self.path[tick] + NOISE * rng.normal(size=self.gains.shape)
            for index, (name, pose) in enumerate(zip(self.names, sensed, strict=True)):
                pose = garble(time, index, pose) if garble else pose
                if pose is None:
                    continue
                if pose_topic == "/tf":
                    message = tf_message(EPOCH + time, pose, "map", f"{name}/base_link")
                else:
                    message = pose_message(EPOCH + time, pose)
                found.append((time + LATENCY, namespace + pose_topic.format(name), message))
        for time, commands in [] if only_poses else self.commands:
            for index, name in enumerate(self.names):
                message = twist_message(commands[index], name if index % 2 else None)
                found.append((time, f"{namespace}/{name}/cmd_vel", message))
        for time, state in [] if only_poses else self.states:
            found.append((time, f"{namespace}/tidy/state", text_message(state)))
        return sorted(((EPOCH + time, *rest) for time, *rest in found), key=lambda row: row[0])

    def _driven(self, poses, commands):
        late = round(self.delay / TICK)
        velocity, path = np.zeros_like(poses), []
        for command in np.concatenate([np.zeros_like(commands[:late]), commands[:-late]]):
            velocity = velocity + (command * self.gains - velocity) * (1 - np.exp(-TICK / self.lag))
            step = np.column_stack([_turned(velocity[:, :2], poses[:, 2]), velocity[:, 2]])
            poses = poses + step * TICK
            path.append(poses)
        return np.array(path)


def parameters(values, time=0.0, namespace=""):
    return EPOCH + time, f"{namespace}/tidy/parameters", text_message(json.dumps(values))


def _turned(vectors, angles):
    turned = (vectors[:, 0] + 1j * vectors[:, 1]) * np.exp(1j * angles)
    return np.column_stack([turned.real, turned.imag])
