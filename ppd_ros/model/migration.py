"""Brings the contents of a model file of format 1 to format 2.

Format 1 kept no examples, only their codes, from which they are rebuilt here without their noise.
Its freely placed groups become one arrangement for each example.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ppd_ros.scene.poses import compose
from ppd_ros.scene.scene import Scene

Arrays = dict[str, np.ndarray]


def from_format_1(
    scene: Scene, old: dict[str, Any], arrays: Arrays
) -> tuple[dict[str, Any], Arrays]:
    new = {name: values for name, values in arrays.items() if name.startswith("steering.")}
    entries = list[dict[str, Any]]()
    examples, rough = list[tuple[str, np.ndarray]](), list[tuple[str, np.ndarray]]()

    def add(label: str, count: int, **fields: np.ndarray) -> None:
        new.update({f"arrangements.{len(entries)}.{name}": v for name, v in fields.items()})
        entries.append({"label": label, "count": count, "kinds": scene.kinds})
        layouts = fields["mean"] + np.tensordot(fields["codes"], fields["components"], axes=1)
        (examples if count else rough).extend((label, layout) for layout in layouts)

    for k, entry in enumerate(old["arrangements"]):
        mean, ways, codes = (arrays[f"arrangements.{k}.{n}"] for n in ("mean", "ways", "codes"))
        q = np.array([arrays[f"destination.mess_{n}"][k, : len(ways)] for n in ("mean", "spread")])
        add(**entry, mean=mean, components=ways, codes=codes, q=q.astype(float))
    for k, entry in enumerate(old.get("free", [])):
        codes, cluster_of, offsets = (
            arrays[f"free.{k}.{name}"] for name in ("codes", "cluster_of", "offsets")
        )
        for layout in compose(codes[:, cluster_of], offsets):
            fixed = {"components": layout[None][:0], "codes": np.empty((1, 0))}
            add(entry["label"], 1, mean=layout, q=np.empty((2, 0)), **fixed)
    labels, poses = [label for label, _ in examples], np.array([each for _, each in examples])
    for label, layout in rough:  # it was kept whole, and takes the place of its own code
        apart = np.abs(np.sort(poses, axis=1) - np.sort(layout, axis=0))[..., :2].sum(axis=(1, 2))
        poses[np.where(np.array(labels) == label, apart, np.inf).argmin()] = layout
    new["examples.present"] = np.ones(poses.shape[:2], bool)
    new["examples.poses"] = poses.reshape(-1, 3)
    kept = {"ids": [str(k) for k in range(len(labels))], "labels": labels, "kinds": scene.kinds}
    return old | {"arrangements": entries, "examples": kept}, new
