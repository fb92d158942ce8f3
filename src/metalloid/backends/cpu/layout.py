"""Places everything in a worker's arena. `native/support/lanes.c` relies on the same layout.

    scratch            how vectors are handed to the support routines
    table of objects
    call slots
    threadgroup and computed variables
    for each gang      its state; the kernel's locals and saved values; then a frame for each depth of call
    dynamic threadgroup memory

Thread memory is interleaved: each word of a local is followed by the same word of the other lanes.
A frame holds a callee's locals, where to return, and its saved values. No pointer can reach anything but locals.
"""

from ctypes import sizeof

from metalloid.backends.cpu import abi
from metalloid.backends.cpu.binary import ARENA_ALIGNMENT
from metalloid.backends.cpu.variant import Variant
from metalloid.ir import ops
from metalloid.ir.model import Function, Global, Module
from metalloid.ir.types import align_up
from metalloid.passes.lower_pointers import Objects

GANG_STATE, GANG_DEPTH, GANG_ORIGIN = 0, 4, 8


def _aligned(size: int) -> int:
    return align_up(size, ARENA_ALIGNMENT)


class Layout:
    def __init__(
        self, module: Module, objects: Objects, variant: Variant, saved_bytes: dict[Function, int], max_depth: int
    ) -> None:
        used = {instruction.op for instruction in module.instructions()}
        self.waits = ops.WAIT in used
        self.gangs_overlap = self.waits or ops.THREADGROUP_BARRIER in used

        self.origin_axes = {each.axis for each in module.instructions() if each.op == ops.GANG_ORIGIN}

        self.call_slots = _aligned(abi.Scratch.table.offset + sizeof(abi.Object) * objects.first_local)
        slots = (each.detail + 1 for each in module.instructions() if each.op in (ops.PUT, ops.GET))
        self.fixed_bytes = self.call_slots + _aligned(8 * variant.width * max(slots, default=0))
        self.globals: dict[Global, int] = {}
        """The offsets of those that are not constant."""
        for variable in module.globals:
            if not variable.is_constant:
                self.globals[variable] = self.fixed_bytes
                self.fixed_bytes += _aligned(variable.size)

        ends = dict.fromkeys(module.functions, 0)
        self.locals: list[int] = []
        """The offset of each in its frame."""
        for local in objects.locals:
            self.locals.append(ends[local.function])
            ends[local.function] += _aligned(align_up(local.size, abi.WORD) * variant.width)
        objects.check_thread_bytes(max(ends.values()) // (variant.width * (1 + objects.has_shadows)))

        callees = module.functions[1:]
        self.kernel_frame = ARENA_ALIGNMENT
        self.kernel_saved = self.kernel_frame + ends[module.kernel]
        self.first_frame = self.kernel_saved + _aligned(saved_bytes[module.kernel])
        self.frame_return = max((ends[callee] for callee in callees), default=0)
        self.frame_saved = self.frame_return + ARENA_ALIGNMENT
        self.frame_bytes = self.frame_saved + _aligned(max((saved_bytes[callee] for callee in callees), default=0))
        self.max_depth = max_depth
        """A dispatch may have room for fewer frames."""
