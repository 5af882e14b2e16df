"""The supervisor in the simulated room. Shapely judges contact."""

import numpy as np

from ppd_ros.scene.overlap import least_gap
from ppd_ros.sensing.source_settings import SourceSettings
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.room_settings import RoomSettings
from ppd_ros.simulation.trials import Loop
from ppd_ros.supervisor.settings import SupervisorSettings
from ppd_ros.supervisor.supervisor import Supervisor

NOISELESS = {"position_noise": 0.0, "yaw_noise": 0.0}


class Stage(Loop):
    """A loop on bases that never time out, which keeps every pose."""

    def __init__(
        self,
        model,
        poses,
        room=None,
        walkers=(),
        source=None,
        faults=(),
        boxes=(),
        senses=None,
        **settings,
    ):
        sources = [SourceSettings(**source or {})] * len(poses)
        supervisor = Supervisor(
            model.scene, model, SupervisorSettings(**settings), sources, senses=senses
        )
        room = RoomSettings(**{"command_timeout": 0.0, **(room or {})})
        super().__init__(
            supervisor, SimulatedRoom(model.scene, poses, room, faults, walkers, boxes)
        )
        self.model, self.path = model, []
        self.wait(1.5)

    def tick(self):
        super().tick()
        self.path.append(self.room.poses)

    @property
    def word(self):
        return self.supervisor.state.word

    def start(self, seconds=2.0):
        """Returns the fastest object."""
        self.supervisor.start(self.room.time)
        self.wait(seconds)
        return int(np.linalg.norm(self.room.velocities[:, :2], axis=1).argmax())

    def moving(self):
        return any(any(command) for command in self.commands.values())

    def ends(self, word, ignored=None):
        assert self.wait(90, lambda: not self.supervisor.running)
        assert self.word == word, self.supervisor.state
        assert least_gap(self.model.scene, np.array(self.path)) > 0
        assert self.model.judge(self.room.poses, ignored=ignored).tidy == (word == "tidy")
