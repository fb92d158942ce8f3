"""Lowers a threadgroup's whole product of matrices to Hopper's `wgmma`, which reads its factors from the stage.

The factors come there by `cp.async`, two steps ahead, with zeros past their edges. No copy has a guard: the product is
declined unless all of both factors is in bounds.
"""

from collections.abc import Sequence
from typing import NamedTuple

from metalloid.backends.cuda.block_product import (
    BUFFER_ALIGNMENT,
    BUFFERS,
    ELEMENT_BYTES,
    SLAB,
    STEP,
    WARPGROUP,
    Factor,
    plan_block_product,
)
from metalloid.backends.cuda.emit.objects import ObjectTable
from metalloid.backends.cuda.emit.warp import Warp
from metalloid.backends.cuda.passes.converge import ALL_LANES
from metalloid.backends.cuda.variant import VECTOR_BYTES, WARP
from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewriting
from metalloid.ir.model import Instruction, Value, constant
from metalloid.ir.types import DEVICE, FLOAT, HALF, I1, I32, I64, PTR, VOID, Type, pointer, struct
from metalloid.passes.lower_pointers import unpack

_MOST_DEPTH = 1 << 24
"""The loop has no poll, since a warpgroup cannot stop in part."""
_INSTRUCTION_DEPTH = 16
_CONSTRAINTS: dict[Type, str] = {I1: "b", I32: "r", I64: "l"}
_SWIZZLES = {128: 1, 64: 2, 32: 3}
"""By the width of a panel."""


@rewriting
def lower_block_products(builder: Builder, instruction: Instruction, table: ObjectTable, warp: Warp) -> Value | None:
    return _BlockProduct(builder, instruction, table, warp).emit() if instruction.op == ops.BLOCK_PRODUCT else KEEP


class _Source(NamedTuple):
    """A factor in device memory."""

    factor: Factor
    address: Value
    stride: Value
    """In bytes."""
    lines: Value
    suits: Value


class _BlockProduct:
    def __init__(self, builder: Builder, product: Instruction, table: ObjectTable, warp: Warp) -> None:
        plan = plan_block_product(product, table.frame.variant)
        assert plan
        self.builder, self.table, self.warp, self.plan = builder, table, warp, plan
        self.product, self.depth = product, product.length
        self.stage = table.extent(builder, unpack(builder, product.pointer)[0]).base
        self.left = self.source(plan.left, *product.operands[1:4])
        self.right = self.source(plan.right, *product.operands[4:7])

    def source(self, factor: Factor, packed: Value, stride: Value, lines: Value) -> _Source:
        builder = self.builder
        object_, offset = unpack(builder, packed)
        extent = self.table.extent(builder, object_)
        start = builder.offset(builder.cast("addrspacecast", extent.base, PTR), offset)
        address = builder.cast("ptrtoint", start, I64)
        stride = builder.mul(builder.resize(stride, I64), ELEMENT_BYTES)
        rows, length = (builder.resize(each, I64) for each in (lines, self.depth)[:: 1 if factor.runs else -1])
        length = builder.mul(length, ELEMENT_BYTES)
        span = builder.add(builder.mul(builder.sub(rows, 1), stride), length)
        tests = (
            builder.append("llvm.nvvm.isspacep.global", I1, start),
            builder.compare("eq", builder.and_(builder.or_(builder.or_(address, stride), length), VECTOR_BYTES - 1), 0),
            builder.compare("ult", stride, 1 << 32),
            builder.compare("ult", builder.sub(lines, 1), factor.lines),
            builder.compare("ule", offset, extent.readable),
            builder.compare("ule", span, builder.sub(extent.readable, offset)),
        )
        address = builder.cast("ptrtoint", builder.cast("addrspacecast", start, pointer(DEVICE)), I64)
        return _Source(factor, address, stride, lines, builder.all(tests))

    def emit(self) -> Value:
        """Gives whether it was done."""
        is_agreed = self.agree()
        self.builder.choose(is_agreed, lambda: self.store(self.multiply()), likely=True)
        return is_agreed

    def agree(self) -> Value:
        """Whether every thread has come with the same depth, and factors that suit. If not, `wgmma` might hang."""
        builder, warp, depth = self.builder, self.warp, self.depth
        tests = (
            self.left.suits,
            self.right.suits,
            builder.compare("ult", builder.sub(depth, 1), _MOST_DEPTH),
            builder.compare("eq", depth, warp.shuffle(builder, depth, 0)),
        )
        votes = builder.and_(warp.vote(builder, builder.all(tests)), self.product.mask)
        offer = builder.select(builder.compare("eq", votes, ALL_LANES), depth, 0)
        others = builder.offset(self.stage, builder.mul(builder.binary("urem", warp.hardware_lane, self.warps), 4))
        own = builder.offset(self.stage, builder.mul(builder.binary("udiv", warp.thread, WARP), 4))
        for value, place in (constant(I32, 0), others), (offer, own):
            self.barrier()
            builder.store(value, place)
        self.barrier()
        theirs = builder.load(I32, others)
        self.barrier()
        is_same = builder.and_(builder.compare("eq", theirs, offer), builder.compare("ne", offer, 0))
        return builder.compare("eq", warp.vote(builder, is_same), ALL_LANES)

    @property
    def warps(self) -> int:
        return self.plan.threads // WARP

    def multiply(self) -> list[Value]:
        """Gives this thread's sums."""
        builder, plan = self.builder, self.plan
        lowest = builder.add(builder.cast("ptrtoint", self.stage, I32), BUFFER_ALIGNMENT - 1)
        buffers = [builder.add(builder.and_(lowest, -BUFFER_ALIGNMENT), n * plan.buffer_bytes) for n in range(BUFFERS)]
        for number, buffer in enumerate(buffers[:-1]):
            self.copy(buffer, constant(I32, number * STEP))
        zeros = [constant(FLOAT, 0)] * (plan.slabs * SLAB * plan.right.lines // WARPGROUP)
        before, loop, after = builder.block, *map(builder.function.add_block, ("step", "multiplied"))
        builder.jump(loop)
        builder.block = loop
        phis = [builder.phi([(before, each)]) for each in (constant(I32, 0), *buffers, *zeros)]
        done, current, following, free, *sums = phis

        self.run(f"cp.async.wait_group {BUFFERS - 2}; fence.proxy.async.shared::cta;")
        self.barrier()
        running = self.start_products(current, sums)
        self.copy(free, builder.add(done, (BUFFERS - 1) * STEP))
        results = self.run("wgmma.wait_group.sync.aligned 0;", sums=running)

        further = builder.add(done, STEP)
        for phi, value in zip(phis, (further, following, free, current, *results), strict=True):
            phi.add_incoming(loop, value)
        builder.branch(builder.compare("ult", further, self.depth), loop, after)
        builder.block = after
        self.run("cp.async.wait_all;")
        return results

    def copy(self, buffer: Value, start: Value) -> None:
        """Begins to copy the step at the depth `start`."""
        self.copy_factor(self.left, buffer, start)
        self.copy_factor(self.right, self.builder.add(buffer, self.plan.left.size), start)
        self.run("cp.async.commit_group;")

    def copy_factor(self, source: _Source, buffer: Value, start: Value) -> None:
        """Each panel's 16-byte pieces are swizzled, as `wgmma` takes them, so that no two reads share a bank."""
        builder, factor, width = self.builder, source.factor, source.factor.panel_width
        rest = builder.sub(self.depth, start)
        rows, length = (source.lines, rest) if factor.runs else (rest, source.lines)
        depth_bytes = constant(I64, ELEMENT_BYTES) if factor.runs else source.stride
        corner = builder.add(source.address, builder.mul(builder.resize(start, I64), depth_bytes))
        pieces = width // VECTOR_BYTES
        at_once = self.plan.threads // pieces
        first_row, piece = (builder.binary(op, self.warp.thread, pieces) for op in ("udiv", "urem"))
        place = builder.mul(self.warp.thread, VECTOR_BYTES)
        place = builder.binary("xor", place, builder.and_(builder.binary("lshr", place, 3), width - VECTOR_BYTES))
        own = builder.add(corner, builder.mul(builder.resize(first_row, I64), source.stride))
        own = builder.add(own, builder.resize(builder.mul(piece, VECTOR_BYTES), I64))
        column = builder.mul(piece, VECTOR_BYTES // ELEMENT_BYTES)
        for panel in range(factor.row_bytes // width):
            has_column = builder.compare("slt", builder.add(column, panel * width // ELEMENT_BYTES), length)
            for down in range(0, factor.rows, at_once):
                row = builder.add(first_row, down)
                self.run(
                    "{ .reg .pred p; mov.pred p, $3; @p cp.async.cg.shared.global [$0], [$1], 16, $2; }",
                    builder.add(builder.add(buffer, place), (panel * factor.rows + down) * width),
                    builder.add(builder.add(own, builder.mul(source.stride, down)), panel * width),
                    builder.not_(builder.and_(has_column, builder.compare("slt", row, rows))),
                    builder.compare("ult", row, factor.rows),
                )

    def start_products(self, buffer: Value, sums: Sequence[Value]) -> list[Value]:
        builder, plan = self.builder, self.plan
        left, right, each = plan.left, plan.right, len(sums) // plan.slabs
        slab_bytes, kind = SLAB * STEP * ELEMENT_BYTES, "f16" if self.product.factor_type is HALF else "bf16"
        lefts = builder.add(buffer, builder.mul(self.warpgroup, plan.slabs * slab_bytes))
        rights = builder.add(buffer, left.size)
        lines, descriptors = ["wgmma.fence.sync.aligned;"], list[Value]()
        for depth in range(0, STEP, _INSTRUCTION_DEPTH):
            for slab in range(plan.slabs):
                registers = ", ".join(f"${slab * each + n}" for n in range(each))
                at = 2 * len(sums) + len(descriptors)
                descriptors.append(self.describe(left, builder.add(lefts, slab * slab_bytes), depth))
                descriptors.append(self.describe(right, rights, depth))
                lines.append(
                    f"wgmma.mma_async.sync.aligned.m{SLAB}n{right.lines}k{_INSTRUCTION_DEPTH}.f32.{kind}.{kind} "
                    f"{{{registers}}}, ${at}, ${at + 1}, 1, 1, 1, {int(not left.runs)}, {int(not right.runs)};"
                )
        return self.run(" ".join([*lines, "wgmma.commit_group.sync.aligned;"]), *descriptors, sums=sums)

    def describe(self, factor: Factor, address: Value, depth: int) -> Value:
        """The matrix descriptor: the address, the distances of panels and of eight rows, and the swizzle."""
        builder, width = self.builder, factor.panel_width
        address = builder.add(address, depth * (ELEMENT_BYTES if factor.runs else width))
        layout = (1 if factor.runs else STEP * width >> 4) << 16 | (8 * width >> 4) << 32 | _SWIZZLES[width] << 62
        return builder.or_(builder.resize(builder.and_(builder.binary("lshr", address, 4), 0x3FFF), I64), layout)

    @property
    def warpgroup(self) -> Value:
        return self.builder.binary("udiv", self.warp.thread, WARPGROUP)

    def store(self, sums: Sequence[Value]) -> list[Value]:
        """Each warp has 16 rows of a slab, in tiles of 8 x 8."""
        builder, plan, lane = self.builder, self.plan, self.warp.hardware_lane
        member = builder.binary("urem", builder.binary("udiv", self.warp.thread, WARP), WARPGROUP // WARP)
        row = builder.add(builder.mul(self.warpgroup, plan.slabs * SLAB), builder.mul(member, 16))
        row = builder.add(row, builder.binary("udiv", lane, 4))
        own = builder.add(builder.mul(row, plan.sum_row_bytes), builder.mul(builder.binary("urem", lane, 4), 8))
        self.barrier()
        for number, value in enumerate(sums):
            slab, index = divmod(number, len(sums) // plan.slabs)
            down, across = SLAB * slab + index // 2 % 2 * 8, index // 4 * 8 + index % 2
            place = builder.offset(self.stage, builder.add(own, down * plan.sum_row_bytes + 4 * across))
            builder.store(value, place, 4 if index % 2 else 8)
        self.barrier()
        return []

    def barrier(self) -> None:
        self.builder.append(ops.THREADGROUP_BARRIER, VOID, constant(I32, 0))

    def run(self, ptx: str, *inputs: Value, sums: Sequence[Value] = ()) -> list[Value]:
        """Gives the `sums` anew. They are the first operands, and count twice."""
        ties = [*["=f"] * len(sums), *map(str, range(len(sums)))]
        constraints = ",".join([*ties, *(_CONSTRAINTS[each.type] for each in inputs), "~{memory}"])
        type_ = struct(*[FLOAT] * len(sums)) if sums else VOID
        results = self.builder.append("asm", type_, *sums, *inputs, detail=(ptx, constraints))
        return [self.builder.append("extractvalue", FLOAT, results, detail=(n,)) for n in range(len(sums))]
