"""Lowers the operations that each thread does by itself, and refuses whatever is left."""

from functools import partial

from metalloid.backends.cuda import abi
from metalloid.backends.cuda.emit.clusters import TENTATIVE
from metalloid.backends.cuda.emit.objects import ObjectTable
from metalloid.backends.cuda.emit.warp import Warp
from metalloid.backends.cuda.settings import NATIVE_FUNCTIONS
from metalloid.backends.faults import FAULT_KINDS
from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.model import FALSE, Instruction, Undefined, Value, constant
from metalloid.ir.types import FLOAT, I32, I64
from metalloid.ir.unsupported import Unsupported
from metalloid.passes.define_poison import define_instruction

_CONVERSIONS = {"llvm.fptosi.sat": "llvm.nvvm.f2i.rz.ftz", "llvm.fptoui.sat": "llvm.nvvm.f2ui.rz.ftz"}
"""The instructions saturate by themselves, and take NaN to zero."""
_SIZES = {ops.GRID_SIZE: abi.DISPATCH_HEAD.offsets["grid"], ops.GROUP_COUNT: abi.DISPATCH_HEAD.offsets["groups"]}


def lower_operations(table: ObjectTable, warp: Warp) -> None:
    rewrite(table.frame.function, partial(_rule, table, warp))
    for instruction in table.frame.function.instructions():
        instruction.operands = [constant(v.type, 0) if isinstance(v, Undefined) else v for v in instruction.operands]


def _rule(table: ObjectTable, warp: Warp, builder: Builder, instruction: Instruction) -> Value | None:
    frame, operands = table.frame, instruction.operands
    match instruction.op:
        case ops.GROUP_ID:
            axis = instruction.axis
            block = builder.append(f"llvm.nvvm.read.ptx.sreg.ctaid.{'xyz'[axis]}", I32)
            return builder.add(block, frame.field(I32, abi.DISPATCH_HEAD.offsets["first_group"] + 4 * axis))
        case op if op in _SIZES:
            return frame.field(I32, _SIZES[op] + 4 * instruction.axis)
        case ops.ARGUMENT:
            return frame.field(
                instruction.type, frame.unit.layout.slots[instruction.fixed(0) - 1].offset + instruction.fixed(1)
            )
        case ops.LOCAL:
            return table.number_now(builder, table.objects.first_local + instruction.number)
        case ops.HOST_ADDRESS:
            return frame.field(I64, frame.unit.layout.address_offset(instruction.number - 1))
        case ops.NEVER:
            return FALSE
        case ops.POLL:
            frame.poll(builder, instruction.condition, instruction.site)
            return DROP
        case op if op in FAULT_KINDS:
            if TENTATIVE in instruction.flags:
                frame.raise_doubt(builder, instruction.detail, warp.is_active(builder, instruction.mask))
            elif frame.variant.guards:
                *figures, mask = operands
                index, count = figures or [constant(I64, 0)] * 2
                report = partial(frame.report, builder, instruction, FAULT_KINDS[op], 0, constant(I32, 0), index, count)
                builder.choose(warp.is_active(builder, mask), report)
            return DROP
        case op if op in NATIVE_FUNCTIONS:
            name = NATIVE_FUNCTIONS[op]
            return (
                builder.append(name, FLOAT, *operands) if "." in name else frame.call(builder, name, FLOAT, *operands)
            )
        case op if op in _CONVERSIONS and instruction.type is I32:
            return builder.append(_CONVERSIONS[op], I32, builder.cast("fpext", instruction.value, FLOAT))
        case op if (
            "." in op and op not in ops.ARITHMETIC_INTRINSICS and not op.startswith(("llvm.nvvm.", "llvm.assume"))
        ):
            raise Unsupported(f"this needs LLVM's `{op}`, which is not part of Metal", instruction.site)
        case op if op.is_pure:
            # LLVM may have dropped a check that the active lanes do not need. The idle ones do.
            define_instruction(builder, instruction)
    return KEEP
