"""How far the simulated room is from ideal. By default: ordinary bases under motion capture."""

from __future__ import annotations

from dataclasses import dataclass

from ppd_ros.sensing.settings import check_settings, setting


@dataclass(frozen=True)
class RoomSettings:
    command_delay: float = setting(0.05, "Time [s] until a base obeys.", (0.0, 1.0))
    motor_lag: float = setting(0.08, "The motors' time constant [s].", (0.0, 1.0))
    gain_error: float = setting(0.1, "Each axis is off by up to this fraction.", (0.0, 0.5))
    least_speed: float = setting(0.01, "Dead band [m/s]: slower commands do nothing.", (0.0, 0.5))
    least_turn_rate: float = setting(0.01, "Dead band [rad/s] for turning.", (0.0, 1.0))
    command_timeout: float = setting(
        0.5, "A base stops this long [s] after its last command. 0 means never.", (0.0, 60.0)
    )
    pose_rate: float = setting(30.0, "Poses a second [Hz].", (1.0, 500.0))
    pose_delay: float = setting(0.03, "Time [s] from taking a pose to publishing it.", (0.0, 1.0))
    burst_period: float = setting(
        0.0, "Poses are handed over together, this often [s]. 0 means each at once.", (0.0, 1.0)
    )
    stamp_error: float = setting(
        0.0, "Time [s] that is added to stamps, by a wrong clock or a relay.", (-3600.0, 3600.0)
    )
    position_noise: float = setting(0.002, "Standard deviation [m] of x and y.", (0.0, 0.5))
    yaw_noise: float = setting(0.005, "Standard deviation [rad] of the heading.", (0.0, 0.5))
    drift: float = setting(
        0.0,
        "Error of odometry for each metre travelled; a localiser corrects it at 5 to 10 cm.",
        (0.0, 0.5),
    )
    scan_rate: float = setting(0.0, "Scans a second [Hz] of each lidar. 0 means none.", (0.0, 30.0))
    scan_rays: int = setting(180, "Rays in a scan.", (10, 2000))
    range_noise: float = setting(0.01, "Standard deviation [m] of a range.", (0.0, 0.1))
    seed: int = setting(0, "Seeds the gains, the noise and the drift.", (0, 2**31 - 1))

    def __post_init__(self) -> None:
        check_settings(self)
