"""The supervisor's settings. The defaults suit real bases that have not been calibrated."""

from __future__ import annotations

from dataclasses import dataclass

from ppd_ros.sensing.settings import check_settings, setting

WATCHDOG_REACTION = 0.02  # s from its timeout until the watchdog's zeros are on their way


@dataclass(frozen=True)
class SupervisorSettings:
    rate: float = setting(20.0, "Control steps a second [Hz].", (5.0, 100.0))
    dry_run: bool = setting(False, "Show the destination and the paths, and command nothing.")
    recovery: bool = setting(True, "Plan an order of moves where one is needed.")
    seed: int = setting(0, "Seeds the choice of layout.", (0, 2**31 - 1))

    command_delay: float = setting(
        0.06,
        "Time [s] until a base obeys, for bases that the scene does not calibrate.",
        (0.0, 0.5),
    )
    motor_lag: float = setting(
        0.08, "Motors' time constant [s], for bases that the scene does not calibrate.", (0.0, 0.5)
    )
    delay_error: float = setting(
        0.1, "How much later [s] than expected a base may obey without contact.", (0.0, 0.5)
    )
    gain_error: float = setting(
        0.12, "The fraction by which a base may be faster or slower than told.", (0.0, 0.5)
    )
    least_speed: float = setting(
        0.03, "Dead band [m/s]: slower commands are raised to this.", (0.0, 0.2)
    )
    least_turn_rate: float = setting(
        0.05, "Dead band [rad/s]: slower turns are raised to this.", (0.0, 0.5)
    )

    pose_timeout: float = setting(
        0.15, "Time [s] without a sound pose that pauses a run. Slow sources get more.", (0.05, 1.0)
    )
    longest_pause: float = setting(
        120.0, "Time [s] for which a fault may pause a run before it is stopped.", (1.0, 86400.0)
    )
    patience: float = setting(
        15.0, "Time [s] to wait for a base that does not move before giving it up.", (1.0, 3600.0)
    )
    dead_man_timeout: float = setting(
        0.0, "Run only while the dead man was held within this time [s]. 0 needs none.", (0.0, 5.0)
    )

    people_distance: float = setting(0.5, "The gap [m] that bases keep from people.", (0.1, 3.0))
    person_radius: float = setting(0.3, "The radius [m] of a person.", (0.05, 2.0))
    people_timeout: float = setting(
        0.5, "Silence [s] of the people topic that pauses a run, once it has spoken.", (0.1, 3600.0)
    )
    require_people: bool = setting(False, "Do not move until the people topic has spoken.")

    def __post_init__(self) -> None:
        check_settings(self)

    @property
    def watchdog_timeout(self) -> float:
        """How long [s] a command may stay in force: as long as the shield allows for."""
        return 1 / self.rate + max(self.delay_error - WATCHDOG_REACTION, WATCHDOG_REACTION)
