"""Judges runs: tidy at the end, never touching, within each object's limits, on time."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
from rooms import Room, wrap
from tables import Run

LONGEST_SAMPLE_GAP = 0.101  # s
SUBSAMPLES = (4, 24)  # looks for contact between samples; the second is for close calls
CLOSE_CALL = 0.02  # m
SPEED_SLACK, ACCEL_SLACK = 1.05, 1.25  # allow for finite differences
REST_SPEED = 0.03  # m/s and rad/s
ARRIVED = 0.02  # m and rad from the final pose
SLIP = 0.01  # m/s sideways
SHORTEST_TRIP = 0.05  # m per object; a detour means nothing below it


@dataclass(frozen=True)
class Verdict:
    faults: list[str]
    label: str
    clearance: float  # m
    time: float  # s until the last object comes to rest
    travel: float  # m per object
    detour: float  # travel over the shortest straight lines to the same final layout


def _body_velocities(run: Run, steps: np.ndarray) -> np.ndarray:
    heading = run.path[:-1, :, 2] + steps[..., 2] / 2
    cos, sin = np.cos(heading), np.sin(heading)
    dx, dy, turn = np.moveaxis(steps, -1, 0)
    moved = np.stack([cos * dx + sin * dy, cos * dy - sin * dx, turn], axis=-1)
    return moved / np.diff(run.times)[:, None, None]


def _broken_limits(room: Room, run: Run, velocity: np.ndarray) -> list[str]:
    def limit(name: str) -> np.ndarray:
        return np.array([getattr(body, name) for body in room.bodies])

    from_rest = np.concatenate([np.zeros_like(velocity[:1]), velocity])
    dt = np.diff(run.times)[:, None]
    accel = np.diff(from_rest, axis=0) / ((dt + np.concatenate([dt[:1], dt[:-1]])) / 2)[..., None]
    slip = SLIP + np.abs(velocity[..., 0] * velocity[..., 2]) * dt / 2  # allows for Euler steps
    swing = np.abs(velocity[..., 2]) * limit("min_turning_radius")
    forward = np.pad(velocity[..., 0], [(1, 1), (0, 0)])
    swing -= (
        (forward[:-2] * forward[2:] < -(SLIP**2)) * limit("max_accel") * dt / 4
    )  # at a reversal
    checks = {
        "sparse samples": dt > LONGEST_SAMPLE_GAP,
        "speed": np.linalg.norm(velocity[..., :2], axis=-1) > SPEED_SLACK * limit("max_speed"),
        "turn rate": np.abs(velocity[..., 2]) > SPEED_SLACK * limit("max_turn_rate"),
        "accel": np.linalg.norm(accel[..., :2], axis=-1) > ACCEL_SLACK * limit("max_accel"),
        "turn accel": np.abs(accel[..., 2]) > ACCEL_SLACK * limit("max_turn_accel"),
        "sideways": (np.abs(velocity[..., 1]) > slip) & (limit("drive") != "omni"),
        "reverse": -velocity[..., 0] > SPEED_SLACK * limit("max_reverse_speed") + SLIP,
        "tight turn": swing > SPEED_SLACK * np.abs(velocity[..., 0]) + SLIP,
    }
    return [name for name, broken in checks.items() if broken.any()]


def _difference(poses: np.ndarray, others: np.ndarray) -> np.ndarray:
    result = poses - others
    result[..., 2] = wrap(result[..., 2])
    return result


def _clearance(room: Room, run: Run, steps: np.ndarray) -> float:
    for count in SUBSAMPLES:
        fractions = np.arange(count)[:, None, None, None] / count
        least = room.clearance(
            np.concatenate([*(run.path[:-1] + fractions * steps), run.path[-1:]])
        )
        if not 0 < least < CLOSE_CALL:
            break
    return least


def judge(room: Room, start: np.ndarray, run: Run, *, check_motion: bool = True) -> Verdict:
    """`check_motion` is for paths that the product simulated itself, with ideal bases."""
    if len(run.times) < 2 or not np.isfinite(run.path).all() or not (np.diff(run.times) > 0).all():
        return Verdict(["no path"], "", np.nan, np.nan, np.nan, np.nan)
    steps = _difference(run.path[1:], run.path[:-1])
    velocity = _body_velocities(run, steps)
    clearance = _clearance(room, run, steps)
    fit = room.fit(run.path[-1])
    away = np.abs(_difference(run.path[:-1], run.path[-1])) > ARRIVED
    moving = np.flatnonzero((away | (np.abs(velocity) > REST_SPEED)).any(axis=(1, 2)))
    time = run.times[moving[-1] + 1] - run.times[0] if len(moving) else 0.0
    travel = np.linalg.norm(steps[..., :2], axis=-1).sum(axis=0).mean()
    shortest = room.matched(start, run.path[-1], power=1) - start
    straight = np.linalg.norm(shortest[:, :2], axis=1).mean()
    checks = {
        "wrong start": np.abs(_difference(run.path[0], start)).max() > 1e-3,
        "contact": clearance <= 0,
        "untidy": fit.excess > 1,
        "late": time > room.deadline,
        "still moving": np.abs(velocity[-1]).max() > REST_SPEED,
    }
    faults = [name for name, failed in checks.items() if failed]
    if check_motion:
        faults += _broken_limits(room, run, velocity)
    detour = travel / straight if straight > SHORTEST_TRIP else np.nan
    return Verdict(faults, fit.label, clearance, time, travel, detour)


def summary(verdicts: dict[str, Verdict]) -> dict:
    """Time, travel and detour are means over the successful runs."""
    good = [verdict for verdict in verdicts.values() if not verdict.faults]

    def mean(field: str) -> float | None:
        values = [getattr(v, field) for v in good if np.isfinite(getattr(v, field))]
        return round(float(np.mean(values)), 3) if values else None

    gaps = [v.clearance for v in verdicts.values() if np.isfinite(v.clearance)]
    return {
        "runs": len(verdicts),
        "success": round(len(good) / len(verdicts), 4),
        "faults": Counter(fault for v in verdicts.values() for fault in v.faults),
        "least_clearance": round(min(gaps), 4) if gaps else None,
        "time": mean("time"),
        "travel": mean("travel"),
        "detour": mean("detour"),
        "labels": Counter(verdict.label for verdict in good),
        "failed_runs": [run for run, verdict in verdicts.items() if verdict.faults][:20],
    }
