"""Calls that run in order, with as little Python between them as can be."""

import ctypes
from collections.abc import Sequence

from metalloid.backends.cpu.launch import Launcher, supervision
from metalloid.backends.cpu.plan import Plan
from metalloid.backends.cpu.pool import get_pool
from metalloid.dispatch.gathering import open_gatherings
from metalloid.dispatch.origin import Origin, origin
from metalloid.errors import DispatchError
from metalloid.runtime.call import Call

_Rank = ctypes.c_uint64 * 1


class Batch:
    """The pool goes from one call to the next by itself, once they are plain and have their final code."""

    def __init__(self, calls: Sequence[Call], origins: Sequence[Origin] = ()) -> None:
        self._calls, self._origins = calls, origins
        self._plans: dict[int, tuple[Plan, Launcher]] = {}
        self._requests: dict[int, ctypes.Array[ctypes.c_char_p]] = {}
        """For each supervisor, the calls that have been packed. A null stands for the others, and for the end."""
        self._packed: list[bytes] = []
        """Two threads may pack the same call, and each run its own."""

    def run(self) -> None:
        count, rank = len(self._calls), _Rank()
        if (requests := self._requests.get(supervision.get())) is None:
            # ctypes would make a type for each length.
            requests = self._requests.setdefault(supervision.get(), (ctypes.c_char_p * (1 << count.bit_length()))())
        while (first := rank[0]) < count:
            if open_gatherings or (requests[first] is None and not self._pack(requests, first)):
                self._announce(first).run()
                rank[0] += 1
                continue
            try:
                report = get_pool().launch_all(requests, rank)
            except KeyboardInterrupt as interrupt:
                self._plans[max(first, rank[0] - 1)][1].note_whereabouts(interrupt)
                raise
            if report:
                call, (plan, launcher) = self._announce(rank[0] - 1), self._plans[rank[0] - 1]
                outcome = launcher.outcome(report, plan.threadgroup, plan.lengths)
                call.kernel._report(outcome, call.options.get("timeout"))

    def _pack(self, requests: "ctypes.Array[ctypes.c_char_p]", first: int) -> bool:
        """As many as can be from `first` on, and tells whether there was one."""
        for rank in range(first, len(self._calls)):
            kernel, _, options, bound = self._calls[rank]
            plan = bound and kernel._plans.get(bound[0])
            if not (bound and isinstance(plan, Plan) and isinstance(code := plan.code, Launcher)):
                return rank > first
            if requests[rank] is not None:
                break
            try:
                request = code.pack(plan.grid, plan.threadgroup, bound[1], plan.lengths, options.get("timeout"))
            except DispatchError:  # It is raised again in its turn.
                return rank > first
            self._packed.append(request)
            self._plans[rank], requests[rank] = (plan, code), request
        return True

    def _announce(self, rank: int) -> Call:
        if self._origins:
            origin.set(self._origins[rank])
        return self._calls[rank]
