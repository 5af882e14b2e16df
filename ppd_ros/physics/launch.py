"""Runs Warp kernels on PyTorch tensors, in place and without copies."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import warp as wp


def _start_warp() -> None:
    """Without a GPU, Warp's native code would warn of that on every start, past its own logging."""
    wp.config.log_level = wp.LOG_WARNING
    with open(os.dup(2), "w") as stderr, open(os.devnull, "w") as nowhere:
        os.dup2((stderr if torch.cuda.is_available() else nowhere).fileno(), 2)
        try:
            wp.init()
        finally:
            os.dup2(stderr.fileno(), 2)


_start_warp()


def launch(
    kernel: Any,
    dim: int | tuple[int, ...],
    *arguments: Any,
    gradients: Sequence[torch.Tensor | None] | None = None,
) -> None:
    """Runs `kernel` on the device of its tensors, or its adjoint when `gradients` are given.

    `gradients` has one entry for each argument: the loss's gradient for an output, a tensor that
    is added to for an input, and None where none is wanted. An adjoint reads no output, so those
    arguments may be None.
    """
    if dim == 0:
        return
    device = next(value.device for value in arguments if isinstance(value, torch.Tensor | wp.array))
    kinds = [argument.type for argument in kernel.adj.args]
    inputs = [_view(value, kind) for value, kind in zip(arguments, kinds, strict=True)]
    adjoints = [
        _view(gradient, kind) for gradient, kind in zip(gradients or (), kinds, strict=False)
    ]
    wp.launch(
        kernel,
        dim,
        inputs,
        adj_inputs=adjoints,
        adjoint=gradients is not None,
        device=str(device),
        stream=wp.stream_from_torch(torch.device(str(device))) if str(device) != "cpu" else None,
    )


class Routine:
    """A kernel that runs as one thread on the CPU, many times, with the same first arguments."""

    def __init__(self, kernel: Any, *fixed: Any) -> None:
        self._fixed = fixed  # the launch holds only their addresses
        others = [argument.type() for argument in kernel.adj.args[len(fixed) :]]
        self._launch = wp.launch(kernel, 1, [*fixed, *others], device="cpu", record_cmd=True)

    def __call__(self, *numbers: float) -> None:
        for index, number in enumerate(numbers, len(self._fixed)):
            self._launch.set_param_at_index(index, number)
        self._launch.launch()


def shared(values: np.ndarray, dtype: Any = Any) -> wp.array:
    """A Warp array on the CPU with the memory of `values`."""
    return wp.array(values, dtype=dtype, device="cpu", copy=False)


def record_type(struct: Any) -> np.dtype:
    """The NumPy type with the memory of a Warp struct."""
    return np.dtype(struct.numpy_dtype())


def records(struct: Any, device: torch.device, **fields: Any) -> wp.array:
    """An array of a Warp struct, from one column for each field that is not zero."""
    table = np.zeros(len(next(iter(fields.values()))), record_type(struct))
    for name, column in fields.items():
        table[name] = column
    return wp.array(table, dtype=struct, device=str(device))


def _view(value: Any, kind: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return wp.from_torch(value, kind.dtype, requires_grad=False, return_ctype=True)
