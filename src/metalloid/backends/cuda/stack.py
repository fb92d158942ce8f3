"""Makes room for recursion."""

from collections.abc import Iterator
from contextlib import contextmanager

from metalloid.backends.cuda.binary import Stack
from metalloid.backends.cuda.driver import Gpu, call, cu, failure

_MOST_STACK_BYTES = 448 << 10


@contextmanager
def deep_stack(gpu: Gpu, stack: Stack, frame_bytes: int) -> Iterator[int]:
    """The driver sets a stack aside for every thread that the GPU can hold, so it is only deep while it must be."""
    limit = cu.CUlimit.CU_LIMIT_STACK_SIZE
    with gpu.stack_lock:
        usual, affordable = call(cu.cuCtxGetLimit, limit), call(cu.cuMemGetInfo) // 4 // gpu.resident_threads
        size = max(min(stack.wanted, affordable, _MOST_STACK_BYTES - frame_bytes - stack.margin), 0)
        while error := cu.cuCtxSetLimit(limit, frame_bytes + size + stack.margin)[0]:
            if size == 0:
                raise failure(error)
            size //= 2  # another process has taken the memory meanwhile
        try:
            yield size
        finally:
            cu.cuCtxSetLimit(limit, usual)
