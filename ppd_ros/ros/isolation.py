"""Keeps a simulated room away from real robots. It needs no rclpy."""

from __future__ import annotations

import os

SIMULATED = "ppd_sim"  # the last part of every simulated room's namespace
# Domain 0 is where robots usually are, and the ports of those above 101 are not free on Linux.
DOMAINS = range(1, 102)


def simulated_namespace(namespace: str = "") -> str:
    return "/" + "/".join([*filter(None, namespace.split("/")), SIMULATED])


def is_simulated(namespace: str) -> bool:
    return namespace.rpartition("/")[2] == SIMULATED


def private_environment() -> dict[str, str]:
    """Variables that keep this process's ROS traffic on this machine, in a domain of its own."""
    free = [domain for domain in DOMAINS if str(domain) != os.environ.get("ROS_DOMAIN_ID")]
    humble = os.environ.get("ROS_DISTRO") == "humble"
    return {
        "ROS_DOMAIN_ID": str(free[os.getpid() % len(free)]),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
    } | ({"ROS_LOCALHOST_ONLY": "1"} if humble else {})
