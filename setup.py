from pathlib import Path

from setuptools import find_packages, setup

NAME = "ppd_ros"
ROS_PACKAGES = [
    "rclpy[fastrtps]",
    "diagnostic-msgs",
    "geometry-msgs",
    "nav-msgs",
    "sensor-msgs",
    "std-srvs",
    "visualization-msgs",
]


def shared_files(*folders: str) -> list[tuple[str, list[str]]]:
    """Everything in `folders`, to go under share/ppd_ros, where ROS and `shipped` look for it."""
    files = sorted(path for folder in folders for path in Path(folder).rglob("*"))
    return [
        (f"share/{NAME}/{path.parent}", [str(path)])
        for path in files
        if path.is_file() and "__pycache__" not in path.parts
    ]


setup(
    name=NAME,
    version="0.1.0",
    description="Motorized furniture and mobile robots that tidy themselves",
    license="Apache-2.0",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={f"{NAME}.console": ["web/*"], f"{NAME}.evaluation": ["web/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *shared_files("config", "launch", "models"),
    ],
    install_requires=[
        "aiohttp>=3.10",
        "backports.zstd; python_version < '3.14'",
        "matplotlib>=3.7",
        "numpy>=1.26",
        "pillow>=9.1",
        "pyyaml>=5.4",
        "rosbags>=0.11.9,<0.12",  # its storage readers and writer are used directly
        "safetensors>=0.4",
        "scipy>=1.11",
        "segno>=1.5",
        "shapely>=2.1",
        "torch>=2.9",  # for the Muon optimiser
        "tqdm>=4.60",
        "transforms3d>=0.4.2",  # the first for NumPy 2
        "warp-lang>=1.19,<1.21",  # 1.19 is the last for Python 3.10; gradients rely on its quirks
    ],
    extras_require={
        # Community wheels of rclpy and Fast DDS, for a machine that has no ROS installed.
        "ros": [f"ros-{package}" for package in ROS_PACKAGES],
        "jazzy": [f"ros-jazzy-{package}" for package in ROS_PACKAGES],
        # launch_pytest does not load under pytest 8.4, and colcon asks for setuptools below 80.
        # That setuptools fails with an older `packaging`, such as Ubuntu 22.04's.
        "test": ["packaging>=24.2", "playwright>=1.48", "pytest>=7,<8.4", "setuptools>=70.1,<80"],
        "lint": ["mypy", "ruff", "types-PyYAML"],
        "benchmarks": ["diffusers", "mujoco", "pyrvo", "scikit-image", "transformers", "vmas"],
    },
    entry_points={
        "console_scripts": [
            "ppd = ppd_ros.cli.main:main",
            "room_node = ppd_ros.ros.room_node:main",
            "tidy_node = ppd_ros.ros.tidy_node:main",
            "watchdog_node = ppd_ros.ros.watchdog_node:main",
        ]
    },
    zip_safe=False,
)
