"""A starts file, as a user would write one."""

from pathlib import Path


def write_starts(path, scene, starts):
    """`starts` has each run's poses (objects, 3)."""
    rows = [
        f"{run},{name},{x},{y},{yaw}\n"
        for run, poses in starts.items()
        for name, (x, y, yaw) in zip(scene.names, poses.tolist(), strict=True)
    ]
    Path(path).write_text("".join(["run,object,x,y,yaw\n", *rows]))
