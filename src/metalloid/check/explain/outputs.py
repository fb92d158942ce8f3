"""Explains outputs that a dispatch leaves partly unwritten."""

from collections.abc import Iterator

import numpy as np

from metalloid.check.explain.trace_context import TraceContext
from metalloid.check.finding import Finding
from metalloid.ir.program import Site
from metalloid.wording import counted


def explain(context: TraceContext) -> Iterator[Finding]:
    for number, count in () if context.trace.stop else context.unwritten.items():
        marks, object_ = context.memory.marks[number], context.memory_object(number)
        # A buffer that was partly written before is being filled piece by piece.
        if count < len(marks) or not object_.parameter or np.count_nonzero(marks) == count:
            continue
        size = object_.parameter.data.size or 1
        length = len(marks) // size
        is_missing = marks[: length * size].reshape(length, size).all(axis=1)
        if missing := int(np.count_nonzero(is_missing)):
            grid = context.extent(context.dispatch.grid)
            yield context.finding(
                "unwritten-output",
                Site(object_.parameter.place),
                f"the kernel leaves part of {object_} unwritten",
                severity="warning",
                label=f"nothing writes {missing} of {counted(length, 'element')}, the first at {is_missing.argmax()}",
                hint=f"see that the grid of {grid} covers it, and no branch skips the store",
            )
