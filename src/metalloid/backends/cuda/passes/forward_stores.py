"""Gives a load the value that its own thread has just stored there.

Any compiler for a GPU does so, and kernels lean on it: in `a[i] = x; a[i].y = -a[i].y`, many threads may share an `i`.
Guards, and the barriers that are added for lock step, would keep LLVM from doing it.
"""

from metalloid.analysis.sums import Sums
from metalloid.backends.cuda.passes.batch_accesses import are_apart
from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import Block, Function, Instruction, Value

_MOST_REMEMBERED = 16


def forward_stores(function: Function) -> None:
    sums = Sums(ignore_wraps=False)
    recent: dict[Block, list[Instruction]] = {}

    def rule(builder: Builder, access: Instruction) -> Value | None:
        stores = recent.setdefault(builder.block, [])
        if access.op.is_pure:
            return KEEP
        if access.op not in (ops.LOAD, ops.STORE) or "volatile" in access.flags:
            stores.clear()
        elif access.op == ops.STORE:
            stores[:] = [*(each for each in stores[-_MOST_REMEMBERED:] if are_apart(sums, each, access)), access]
        else:
            for object_, offset, value in (store.operands for store in stores):
                is_same_place = object_ is access.object and sums[offset] == sums[access.offset]
                if is_same_place and value.type.bits == access.type.bits:
                    return builder.bitcast(value, access.type)
        return KEEP

    rewrite(function, rule)
