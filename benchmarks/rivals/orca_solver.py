"""RVO2's choice of velocities, for footprints that are not discs.

Discs that hold the footprints overlap in a tight layout, and smaller ones let corners touch. So
each object solves its own problem, in which a neighbour is a disc that lies across the true gap
between the two.
"""

from __future__ import annotations

import numpy as np
import pyrvo
import shapely

from ppd_ros.scene.scene import Scene

NEIGHBOURS, SIGHT = 8, 1.2  # how many count, within how many m of gap: about all that can touch
HORIZON = 0.25  # s for which a velocity must be safe; with more, crowds creep into their places
WALL_HORIZON = 0.8  # s; longer, since a wall takes no share of the avoiding
WALL_MARGIN = 0.03  # m; small, to leave doors their width
PARTING = 0.3  # s in which objects that are inside their margins get out of them
SMALLEST = 0.01  # m, since a disc needs a radius
NOWHERE = (1.0e6, 1.0e6)  # m; where spare agents wait


class Solver:
    """Agent 0 is the object that decides, and the others stand in for its neighbours.

    They are moved and not made anew, since `clear_agents` spoils the library's search tree.
    """

    def __init__(self, scene: Scene) -> None:
        self._walls, self._reach = scene.floor.boundary, scene.reach
        self._top_speeds, self._omni = scene.each("max_speed"), scene.each("drive") == "omni"
        self._rvo = rvo = pyrvo.RVOSimulator()
        rvo.set_time_step(PARTING)
        # RVO2 wants the obstacle on the left of each edge.
        floors = shapely.get_parts(shapely.orient_polygons(scene.floor, exterior_cw=True))
        for ring in shapely.get_rings(floors):
            rvo.add_obstacle(list(ring.coords)[:-1])
        rvo.process_obstacles()
        sight = SIGHT + 2 * (scene.reach.max() + WALL_MARGIN)
        rvo.add_agent(NOWHERE, sight, NEIGHBOURS, HORIZON, WALL_HORIZON, 0, 0)
        for _ in range(NEIGHBOURS):
            rvo.add_agent(NOWHERE, 0, 0, HORIZON, WALL_HORIZON, 0, 0)

    def solve(
        self,
        points: np.ndarray,
        velocities: np.ndarray,
        preferred: np.ndarray,
        gaps: np.ndarray,
        wall_gaps: np.ndarray,
        margins: np.ndarray,
    ) -> np.ndarray:
        """Each object's new room-frame velocity. The gaps are from `orca_bodies.surround`."""
        # A disc is as far from the walls as its footprint, unless that must turn to steer.
        extents = shapely.distance(self._walls, shapely.points(points)) - wall_gaps
        radii = np.where(self._omni, extents.clip(SMALLEST, self._reach), self._reach)
        radii += margins.clip(max=WALL_MARGIN)
        apart = gaps[..., 2] + (radii - margins / 2)[:, None] + (radii - margins / 2)
        centers = points[:, None] + gaps[..., :2] * apart[..., None]
        nearest, moving = np.argsort(gaps[..., 2])[:, :NEIGHBOURS], velocities.tolist()
        rvo, chosen = self._rvo, []
        for i, own in enumerate(points.tolist()):
            seen = [j for j in nearest[i].tolist() if gaps[i, j, 2] < SIGHT]
            for slot, j in enumerate([i, *seen]):
                rvo.set_agent_position(slot, centers[i, j].tolist() if slot else own)
                rvo.set_agent_radius(slot, radii[j])
                rvo.set_agent_velocity(slot, moving[j])
            for slot in range(len(seen), NEIGHBOURS):
                rvo.set_agent_position(slot + 1, NOWHERE)
            rvo.set_agent_max_speed(0, self._top_speeds[i])
            rvo.set_agent_pref_velocity(0, preferred[i].tolist())
            rvo.do_step()
            chosen.append(rvo.get_agent_velocity(0).to_tuple())
        return np.array(chosen)
