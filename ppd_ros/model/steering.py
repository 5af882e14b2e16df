"""The steering part of M: a local graph network that corrects the guide's velocity."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import nn

from ppd_ros.model.aims import Aims, take_aim
from ppd_ros.model.features import LINK, OWN, View, look
from ppd_ros.model.impatience import Impatience
from ppd_ros.navigation.places import Places
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.navigation.signals import Signals
from ppd_ros.physics.simulator import State

AUTHORITY, LEVER = 0.6, 0.3  # of the guide's command on a track; m for which a radian counts


class SteeringNetwork(nn.Module):
    """Two rounds of messages along contacts. Its output starts at, and fades to, the guide's."""

    def __init__(self, width: int = 96, link_width: int = 48) -> None:
        super().__init__()
        self.body = nn.Linear(OWN, width)
        self.link = nn.Linear(LINK, link_width)
        self.to_link = nn.Linear(width, link_width, bias=False)
        self.first_message = nn.Linear(link_width, link_width)
        self.update = nn.Linear(width + link_width, width)
        self.to_ends = nn.Linear(width, 2 * link_width, bias=False)
        self.second_message = nn.Linear(link_width, link_width)
        self.decide = nn.Linear(width + link_width, width)
        self.link_output = nn.Linear(link_width, 3)
        self.body_output = nn.Linear(width, 5)
        for parameter in (*self.link_output.parameters(), *self.body_output.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, view: View) -> torch.Tensor:
        """Commands (bodies, 3)."""
        fading, normal_x, normal_y, lever = view.geometry.unbind(dim=1)

        def gathered(messages: torch.Tensor) -> torch.Tensor:
            total = messages.new_zeros(len(view.own), messages.shape[1])
            return total.index_add_(0, view.bodies, messages * fading[:, None].to(messages))

        body = self.body(view.own).relu()
        link = (self.link(view.links) + self.to_link(body).index_select(0, view.bodies)).relu()
        link = self.first_message(link).relu()
        body = body + self.update(torch.cat([body, gathered(link)], dim=1)).relu()
        near, far = self.to_ends(body).chunk(2, dim=1)
        ends = near.index_select(0, view.bodies) + far.index_select(0, view.others)
        link = (self.second_message(link) + ends).relu()
        body = self.decide(torch.cat([body, gathered(link)], dim=1)).relu()

        # Each contact may push the body away, slide it along, and turn it out.
        away, along, out = self.link_output(link).float().unbind(dim=1)
        pushes = [along * normal_y - away * normal_x, -along * normal_x - away * normal_y]
        output = self.body_output(body).float()
        correction = output[:, :3] + gathered(torch.stack([*pushes, -out * lever], dim=1))
        change = (view.axes * correction[:, None]).sum(dim=2) + view.plain * output[:, [3, 3, 4]]
        return view.plain + view.awake[:, None] * change


class FollowingNetwork(SteeringNetwork):
    """Steers the bodies that have a timetable. One set of weights serves every room."""

    def __init__(self) -> None:
        super().__init__(width=64, link_width=24)

    def forward(self, view: View) -> torch.Tensor:
        """It changes the guide's command by a bounded share, so it can never hold a body up."""
        change, metric = super().forward(view) - view.plain, view.plain.new_tensor([1, 1, LEVER])

        def dot(one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
            return (one * other * metric**2).sum(dim=1, keepdim=True)

        # Wheels cannot undo a drift to the side at once, so they keep to the guide's arc.
        size, slides = dot(view.plain, view.plain) + 1e-9, view.axes[:, 1].any(dim=1, keepdim=True)
        change = torch.where(slides, change, view.plain * dot(change, view.plain) / size)
        return view.plain + change / (1 + dot(change, change) / (AUTHORITY**2 * size)).sqrt()


@dataclass
class Steering:
    """M(x, t) for bodies bound for `places`. The time left, t, is part of their aims."""

    network: nn.Module  # a SteeringNetwork, perhaps wrapped
    roadmap: Roadmap
    places: Places
    signals: Signals
    reaction: float  # s that may pass before the next command acts
    impatience: Impatience | None = None  # none in training, where the margin is learned

    def __call__(self, state: State, aims: Aims | None = None) -> torch.Tensor:
        world, aims = self.roadmap.world, aims or self.aim(state)
        slack = self.impatience.slack if self.impatience else world.empty().zero_()
        view = look(
            world, state, aims, self.places.poses, self.reaction, slack, self.signals.timetabled
        )
        if self.impatience:
            self.impatience.note(view.plain, state.velocities)
        return self.network(view)

    def aim(self, state: State) -> Aims:
        return take_aim(self.roadmap, self.places, self.signals, self.reaction, state)
