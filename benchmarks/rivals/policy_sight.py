"""What the diffusion policy sees of each object, and the frame in which it acts.

That frame points along the object's way round the walls, or along a differential drive's heading,
so that one demonstration serves for every direction.
"""

from __future__ import annotations

import numpy as np

from ppd_ros.layouts.arrangements import errors
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.physics.contacts import Collider
from ppd_ros.physics.gaps import WALL
from ppd_ros.physics.world import World
from ppd_ros.scene.poses import rotated
from ppd_ros.scene.scene import Scene

NEIGHBOURS = 5  # objects or walls, nearest first
RANGE = 0.9  # m of gap at which they have faded from sight
NEAR, FAR = 0.1, 1.5  # m, the two scales at which a distance is seen


class Sight:
    """For runs that are bound for `places` (runs, objects, 3), each object's in its row."""

    def __init__(self, scene: Scene, places: np.ndarray) -> None:
        self._scene, self._places, self._world = scene, places, World([scene] * len(places))
        self._roadmap, self._collider = Roadmap(self._world), Collider(self._world, RANGE)
        self._ends = self._world.local(places)[:, :2].contiguous()
        self._to_go = self._roadmap.to_go(self._ends)

    def __call__(
        self, poses: np.ndarray, velocities: np.ndarray, runs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Observations (len(runs), objects, numbers), and the heading [rad] of each one's frame.

        Each complex number below is a vector in the plane, or two numbers side by side.
        """
        scene, here, yaw = self._scene, _complex(poses), poses[..., 2]
        waypoints, gaps, normals, others = self._measure(poses, runs)
        left = errors(scene, self._places[runs], poses)
        way, place = _complex(waypoints) - here, _complex(left)
        frame = np.where(scene.each("drive") == "omni", np.angle(way), yaw)
        into, facing = np.exp(-1j * frame), np.exp(1j * yaw)
        velocity = _complex(velocities) * facing / scene.each("max_speed")
        turn_and_size = velocities[..., 2] / scene.each("max_turn_rate") + 1j * scene.reach
        vectors = _squashed(way, NEAR), _squashed(way, FAR), _squashed(place, FAR), velocity, facing
        own = [vector * into for vector in vectors]
        own += [(facing * into) ** 2, (facing * into) ** 4, np.exp(1j * left[..., 2])]
        own += [np.tanh(left[..., 2] / NEAR) + 1j * left[..., 2] / 2, turn_and_size]
        # The planner paces everyone by the longest errand.
        own += [(np.abs(place) + 1j * np.abs(place).max(axis=1, keepdims=True)) / (2 * FAR)]

        def theirs(values: np.ndarray) -> np.ndarray:
            rows = np.arange(len(runs))[:, None, None]
            return np.where(others == WALL, 0, values[rows, others % len(scene.names)])

        normal, into = _complex(normals), into[..., None]
        offset = (theirs(here) - here[..., None]) * (others != WALL)
        vectors = normal, normal * np.exp(-gaps / NEAR), offset
        vectors += theirs(velocity), theirs(_squashed(way, FAR))
        around = [vector * into for vector in vectors]
        around += [(velocity[..., None] - theirs(velocity)) * normal.conj(), offset * normal.conj()]
        around += [(theirs(facing) * into) ** 2, theirs(turn_and_size)]
        fading = 1 - gaps / RANGE
        seen = np.concatenate([np.stack(own, axis=2), *(each * fading for each in around)], axis=2)
        return seen.astype(np.complex64).view(np.float32), frame

    def _measure(self, poses: np.ndarray, runs: np.ndarray) -> list[np.ndarray]:
        """Each object's waypoint, and its nearest gaps with their normals and far sides."""
        everyone = self._places.copy()
        everyone[runs] = poses
        local = self._world.local(everyone)
        waypoints = self._world.in_frame(next(self._roadmap.follow(local, self._ends, self._to_go)))
        gaps, contacts = self._collider(local)
        nearest = np.arange(len(gaps))[:, None], gaps.numpy().argsort(axis=1)[:, :NEIGHBOURS]
        gaps, slots = gaps.numpy()[nearest].clip(min=0), contacts.slots.numpy()[nearest]
        slots[gaps >= np.float32(RANGE)] = np.zeros((), slots.dtype)  # empty slots hold anything
        found = waypoints, gaps, slots["normal"], slots["other"]
        return [each.reshape(*everyone.shape[:2], *each.shape[1:])[runs] for each in found]


def turned(scene: Scene, velocities: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """`velocities` (..., objects, 3), with those of omnidirectional bases turned by `angle`."""
    planar = rotated(velocities, angle * (scene.each("drive") == "omni"))
    return np.concatenate([planar, velocities[..., 2:]], axis=-1)


def _complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1]


def _squashed(vectors: np.ndarray, scale: float) -> np.ndarray:
    return vectors / np.hypot(np.abs(vectors), scale)
