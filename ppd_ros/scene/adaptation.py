"""How a layout is to differ from its examples: the options `use`, `spare` and `move`."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.text import alternatives, quoted


@dataclass(frozen=True)
class Adaptation:
    use: tuple[tuple[str, int], ...] = ()  # how many places to fill, by type
    spare: str = ""  # the label whose places take the other objects
    move: tuple[float, ...] = ()  # m, m and rad

    def __bool__(self) -> bool:
        return bool(self.use or self.spare or self.move)


AS_TAUGHT = Adaptation()


def read_adaptation(scene: Scene, use: str = "", spare: str = "", move: str = "") -> Adaptation:
    """From text such as `seat=12,table=2`, `stored` and `2,0,1.57`."""
    return Adaptation(tuple(_counts(scene, use).items()), spare.strip(), _motion(move))


def _counts(scene: Scene, text: str) -> dict[str, int]:
    names = {kind.name.casefold(): kind.name for kind in scene.groups}
    counts: dict[str, int] = {}
    for entry in filter(str.strip, text.split(",")):
        if not (match := re.fullmatch(r"\s*(.+?)\s*=\s*([0-9]{1,9})\s*", entry)):
            example = f"{scene.types[0].name}=1"
            raise PpdError(f"use: {quoted(entry)} is not a type and a count, as in {example}")
        if not (name := names.get(match[1].casefold())):
            hint = alternatives(match[1], list(names.values()))
            raise PpdError(f"use: there is no type {quoted(match[1])}; {hint}")
        if name in counts:
            raise PpdError(f"use: {name} stands twice; give each type one count")
        counts[name], most = int(match[2]), scene.kinds.count(name)
        if counts[name] > most:
            raise PpdError(f"use: {entry.strip()}, but the scene has {most}; valid: 0 to {most}")
    return counts


def _motion(text: str) -> tuple[float, ...]:
    if not text.strip():
        return ()
    try:
        motion = tuple(map(float, text.split(",")))
    except ValueError:
        motion = ()
    if len(motion) != 3 or not all(abs(value) < 1e6 for value in motion):
        raise PpdError(f"move: {quoted(text)} is not DX,DY,TURN in m and rad, as in 2,-0.5,1.57")
    if abs(turn := motion[2]) > round(2 * math.pi, 1):
        raise PpdError(
            f"move: the turn {turn:g} looks like degrees; in radians it is {math.radians(turn):.4f}"
        )
    return motion if any(motion) else ()
