"""The reservation table: for each move, the times at which the paths so far forbid it to begin."""

from __future__ import annotations

import warp as wp

from ppd_ros.navigation.conflicts import Conflicts, conflicts_of
from ppd_ros.physics.gaps import FAR

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

NONE = -1
FREED, USED, VISITS, FULL = range(4)  # the table's counters


@wp.struct
class Interval:
    begin: float  # s
    end: float  # s; FAR where its owner has come to stay
    owner: int
    move: int
    next: int  # of the move's, in order of `begin`
    sibling: int  # the next of the owner's


@wp.struct
class Table:
    intervals: wp.array[Interval]
    firsts: wp.array[int]  # each move's
    latest: wp.array[int]  # each move's interval from the path that is being entered
    owned: wp.array[int]  # each body's first
    counters: wp.array[wp.int64]


@wp.struct
class Draft:
    """One path, on its way between Python and the kernels."""

    moves: wp.array[int]
    departures: wp.array[float]  # s
    length: wp.array[int]


@wp.func
def _withdraw(table: Table, body: int) -> None:
    k, visits = int(table.owned[body]), int(0)
    while k != NONE:
        gone = table.intervals[k]
        before = table.firsts[gone.move]
        if before == k:
            table.firsts[gone.move] = gone.next
        else:
            while table.intervals[before].next != k:
                before = table.intervals[before].next
                visits += 1
            table.intervals[before].next = gone.next
        table.intervals[k].next = int(table.counters[FREED])
        table.counters[FREED] = wp.int64(k)
        k = gone.sibling
        visits += 1
    table.owned[body] = NONE
    table.counters[VISITS] += wp.int64(visits)


@wp.func
def _reserve(c: Conflicts, table: Table, body: int, move: int, begin: float, end: float) -> None:
    """Notes that `body` begins `move` at any time from `begin` to `end`."""
    span = conflicts_of(c, move)
    table.counters[VISITS] += wp.int64(span[1] - span[0])
    for k in range(span[0], span[1]):
        conflict = c.found[k]
        low, high = begin + conflict.earliest, wp.where(end < FAR, end + conflict.latest, FAR)
        slot = table.latest[conflict.move]
        if slot != NONE and end < FAR:
            last = table.intervals[slot]
            if low <= last.end:
                table.intervals[slot].begin = wp.min(last.begin, low)
                table.intervals[slot].end = wp.max(last.end, high)
                continue
        slot = int(table.counters[FREED])
        if slot != NONE:
            table.counters[FREED] = wp.int64(table.intervals[slot].next)
        elif int(table.counters[USED]) < table.intervals.shape[0]:
            slot = int(table.counters[USED])
            table.counters[USED] += wp.int64(1)
        else:
            table.counters[FULL] = wp.int64(1)
            return
        table.intervals[slot] = Interval(low, high, body, conflict.move, NONE, table.owned[body])
        table.owned[body] = slot
        table.latest[conflict.move] = slot


@wp.func
def _sort_in(table: Table, body: int) -> None:
    k, visits = int(table.owned[body]), int(0)
    while k != NONE:
        new = table.intervals[k]
        table.latest[new.move] = NONE
        before, after = int(NONE), int(table.firsts[new.move])
        while after != NONE:
            if table.intervals[after].begin >= new.begin:
                break
            before = after
            after = table.intervals[after].next
            visits += 1
        table.intervals[k].next = after
        if before == NONE:
            table.firsts[new.move] = k
        else:
            table.intervals[before].next = k
        k = new.sibling
    table.counters[VISITS] += wp.int64(visits)


@wp.kernel
def enter(c: Conflicts, table: Table, draft: Draft, body: int, start: int) -> None:
    """Gives `body` the draft as its path from the node `start`; or, if that is NONE, no path."""
    _withdraw(table, body)
    if start == NONE:
        return
    node, now = int(start), float(0.0)
    for k in range(draft.length[0]):
        move, departure = draft.moves[k], draft.departures[k]
        if departure > now:
            _reserve(c, table, body, c.graph.rests[node], now, departure)
        _reserve(c, table, body, move, departure, departure)
        node = c.graph.moves[move].target
        now = departure + c.graph.moves[move].duration
    _reserve(c, table, body, c.graph.rests[node], now, FAR)
    _sort_in(table, body)


@wp.kernel
def find_owners(table: Table, draft: Draft, marks: wp.array[int], body: int, staying: int) -> None:
    """Marks each other body with the first step of the draft that runs into it, counted from 1.

    It counts only those that have come to stay, if `staying` is 1.
    """
    for step in range(draft.length[0] - 1, -1, -1):
        k, time = int(table.firsts[draft.moves[step]]), draft.departures[step]
        while k != NONE:
            each = table.intervals[k]
            counts = each.owner != body and (staying == 0 or each.end == FAR)
            if counts and each.begin < time and time < each.end:
                marks[each.owner] = step + 1
            k = each.next


@wp.kernel
def cover(c: Conflicts, draft: Draft, counts: wp.array[int], change: int) -> None:
    """Adds `change` to the count of each move that conflicts with a step of the draft."""
    for step in range(draft.length[0]):
        span = conflicts_of(c, draft.moves[step])
        for k in range(span[0], span[1]):
            counts[c.found[k].move] += change
