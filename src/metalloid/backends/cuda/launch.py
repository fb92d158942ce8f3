"""Runs a kernel on a GPU."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from ctypes import memmove
from struct import Struct

from metalloid.backends import ON_GPU, Dim3
from metalloid.backends.cuda import abi
from metalloid.backends.cuda.binary import Binary
from metalloid.backends.cuda.driver import Code, Gpu, call, cu, failure
from metalloid.backends.cuda.queue import Queue
from metalloid.backends.cuda.report import read_status
from metalloid.backends.cuda.stack import deep_stack
from metalloid.backends.cuda.variant import HUGE_BYTES, VECTOR_BYTES, Variant
from metalloid.backends.mirror import Mirror
from metalloid.backends.outcome import Outcome
from metalloid.errors import KernelError
from metalloid.ir.program import Program
from metalloid.ir.types import align_up

_WORDS = abi.OBJECT.size // 8
_BOUND_BY_ADDRESS = ("buffer", "texture", "sampler", "indirect")
_MOST_GROUPS = 1 << 22
"""In one launch. The groups that have not started cannot be called back, and a timeout must not wait long for them."""
_MOST_ROWS = 65535

_idle_queues: dict[Gpu, list[Queue]] = defaultdict(list)


class Launcher:
    """Runs dispatches of one geometry. Any number of threads may call it at once.

    The rest of the variant depends on the arguments, so code is loaded as it is needed.
    """

    def __init__(
        self,
        gpu: Gpu,
        program: Program,
        load: Callable[[Variant], Code],
        variant: Variant,
        grid: Dim3,
        threadgroup_lengths: dict[int, int],
    ) -> None:
        """`threadgroup_lengths` are by the parameters' positions."""
        self._gpu, self._load, self._variant = gpu, load, variant
        self._queues = _idle_queues[gpu]
        self._codes: dict[tuple[bool, int, int, bool], tuple[Code, Sequence[tuple[int, int]], int]] = {}
        self._lengths = threadgroup_lengths
        self._threads = variant.block_threads
        self._groups = tuple(-(-threads // size) for threads, size in zip(grid, variant.threadgroup, strict=True))
        self._sizes = (*grid, *self._groups)
        first = next(_batches(self._groups))
        self._only_batch = [first] if first[1] == self._groups else None

        layout, parameters = abi.DispatchLayout(program.signature), program.signature.parameters
        roles = [each.role for each in parameters] + ["texture"] * (layout.objects - len(parameters))
        self._bound = [
            (_WORDS * position, 1 << position, *layout.slots.get(position, abi.Slot(0, 0, -1)))
            for position, role in enumerate(roles)
            if role in _BOUND_BY_ADDRESS
        ]
        # An address from the host may lead into any buffer.
        written = program.traits.written_parameters if program.signature.address_map is None else range(len(roles))
        self._unwritten = {_WORDS * n for n, role in enumerate(roles) if role == "buffer" and n not in written}
        self._addresses = slice(0, _WORDS * layout.addresses, _WORDS)
        self._pack = Struct(f"{abi.DISPATCH_HEAD.format} {_WORDS * layout.objects + layout.addresses}Q").pack_into

    def __call__(self, objects: list[int], streams: Sequence[int], timeout: float | None) -> Outcome | None:
        """`objects` holds an address and the readable and writable bytes for each parameter.

        The kernel runs after all that is in `streams`. None is a clean run.
        """
        if code := cu.cuCtxPushCurrent(self._gpu.context)[0]:
            raise failure(code)
        try:
            try:
                queue = self._queues.pop()
            except IndexError:
                queue = Queue()
            try:
                for stream in streams[1:]:
                    call(cu.cuStreamSynchronize, stream)
                return self._dispatch(queue, objects.copy(), streams[0] if streams else queue.stream, timeout)
            finally:
                if not queue.alarm.value:  # or else it may still be in use
                    self._queues.append(queue)
        finally:
            cu.cuCtxPopCurrent()

    def _dispatch(self, queue: Queue, objects: list[int], stream: int, timeout: float | None) -> Outcome | None:
        inlined = misaligned = largest = 0
        on_host = {}
        objects += [address % ON_GPU for address in objects[self._addresses]]
        for start, bit, slot, least, most in self._bound:
            address, length = objects[start], objects[start + 1]
            largest |= length
            if address >= ON_GPU:
                objects[start] = address - ON_GPU
                if address % VECTOR_BYTES:
                    misaligned |= bit
            elif address and least <= length <= most:
                memmove(queue.dispatch_address + slot, address, length)
                objects[start] = slot
                inlined |= bit
            elif address:
                on_host[start] = bit
        if not on_host:
            return self._run(queue, objects, stream, timeout, inlined, misaligned, largest >= HUGE_BYTES)

        mirror = Mirror(objects, on_host)
        try:
            base = queue.room(mirror.size)
            mirror.redirect(objects, base)
            misaligned |= sum(bit for start, bit in on_host.items() if objects[start] % VECTOR_BYTES)
            for address, size, offset in mirror.spans:
                if size:
                    call(cu.cuMemcpyHtoDAsync, base + offset, address, size, stream)
            outcome = self._run(queue, objects, stream, timeout, inlined, misaligned, largest >= HUGE_BYTES)
            for address, size, offset in {part for start, part in mirror.parts.items() if start not in self._unwritten}:
                if size:
                    call(cu.cuMemcpyDtoHAsync, address, base + offset, size, stream)
            call(cu.cuStreamSynchronize, stream)
            return outcome
        finally:
            queue.shrink()

    def _run(
        self,
        queue: Queue,
        objects: list[int],
        stream: int,
        timeout: float | None,
        inlined: int,
        misaligned: int,
        huge: bool,
    ) -> Outcome | None:
        key = self._variant.guards or timeout is not None, inlined, misaligned, huge
        code, shared_offsets, shared_bytes = self._codes.get(key) or self._prepare(*key)
        binary = code.binary
        for start, offset in shared_offsets:
            objects[start] = offset
        if len(binary.fault_sites) > queue.records:
            queue.reserve_records(len(binary.fault_sites))
        deadline = None if timeout is None else time.monotonic() + timeout
        if binary.stack is None:
            in_time = self._launch(queue, code, objects, stream, shared_bytes, 0, deadline)
        else:
            with deep_stack(self._gpu, binary.stack, code.frame_bytes) as stack_bytes:
                in_time = self._launch(queue, code, objects, stream, shared_bytes, stack_bytes, deadline)
        if in_time and not queue.alarm.value:
            return None
        return read_status(queue.take_status(len(binary.fault_sites)), binary, timed_out=not in_time)

    def _prepare(
        self, stoppable: bool, inlined: int, misaligned: int, huge: bool
    ) -> tuple[Code, Sequence[tuple[int, int]], int]:
        code = self._load(
            self._variant._replace(stoppable=stoppable, inlined=inlined, misaligned=misaligned, huge=huge)
        )
        offsets, end = _place_threadgroup_memory(code.binary, self._lengths)
        code.allow_shared_memory(end)
        prepared = self._codes[stoppable, inlined, misaligned, huge] = code, offsets, end
        return prepared

    def _launch(
        self,
        queue: Queue,
        code: Code,
        objects: list[int],
        stream: int,
        shared_bytes: int,
        stack_bytes: int,
        deadline: float | None,
    ) -> bool:
        """Tells whether it ended before the deadline."""
        try:
            for first, (x, y, z) in self._only_batch or _batches(self._groups):
                if deadline is not None and any(first) and time.monotonic() >= deadline:
                    return False
                self._pack(queue.dispatch, 0, queue.status, *self._sizes, *first, stack_bytes, *objects)
                (error,) = cu.cuLaunchKernel(
                    code.function, x, y, z, self._threads, 1, 1, shared_bytes, stream, queue.parameters, 0
                )
                if error:
                    raise failure(error)
                if not queue.wait(stream, deadline):
                    queue.ask_for_stop()
                    queue.wait(stream, None)
                    return False
        except BaseException as error:
            if not isinstance(error, KernelError):  # an interrupt: the arrays must not be written once we have left
                queue.ask_for_stop()
                queue.wait(stream, None)
                queue.take_status(len(code.binary.fault_sites))
            raise
        return True


def _batches(groups: Sequence[int]) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The first group and the number of groups of each launch."""
    width = min(groups[0], _MOST_GROUPS)
    height = min(groups[1], _MOST_GROUPS // width, _MOST_ROWS)
    depth = min(groups[2], _MOST_GROUPS // (width * height), _MOST_ROWS)
    for z in range(0, groups[2], depth):
        for y in range(0, groups[1], height):
            for x in range(0, groups[0], width):
                yield (x, y, z), (min(width, groups[0] - x), min(height, groups[1] - y), min(depth, groups[2] - z))


def _place_threadgroup_memory(binary: Binary, lengths: dict[int, int]) -> tuple[list[tuple[int, int]], int]:
    offsets, end = [], binary.shared_bytes
    for position, length in sorted(lengths.items()):
        offsets.append((_WORDS * position, end))
        end += align_up(length, VECTOR_BYTES)
    return offsets, end
