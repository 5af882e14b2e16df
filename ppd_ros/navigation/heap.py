"""A binary heap for searches in Warp kernels. The caller keeps the count of its entries."""

from __future__ import annotations

from typing import Any

import warp as wp


@wp.struct
class Heap:
    keys: wp.array[float]  # the least is the first
    nodes: wp.array[int]


@wp.func
def push(heap: Heap, count: int, key: float, node: int) -> int:
    """Adds an entry; returns the new count."""
    k = int(count)
    while k > 0 and heap.keys[wp.max(k - 1, 0) // 2] > key:
        heap.keys[k] = heap.keys[(k - 1) // 2]
        heap.nodes[k] = heap.nodes[(k - 1) // 2]
        k = (k - 1) // 2
    heap.keys[k] = key
    heap.nodes[k] = node
    return count + 1


@wp.func
def pop(heap: Heap, count: int) -> int:
    """Drops the least entry; returns the new count."""
    last, k = count - 1, int(0)
    while 2 * k + 1 < last:
        child = 2 * k + 1 + int(2 * k + 2 < last and heap.keys[2 * k + 2] < heap.keys[2 * k + 1])
        if heap.keys[child] >= heap.keys[last]:
            break
        heap.keys[k] = heap.keys[child]
        heap.nodes[k] = heap.nodes[child]
        k = child
    heap.keys[k] = heap.keys[last]
    heap.nodes[k] = heap.nodes[last]
    return last


def new_heap(size: int) -> Any:
    heap: Any = Heap()
    heap.keys, heap.nodes = (wp.empty(size, kind, device="cpu") for kind in (float, int))
    return heap
