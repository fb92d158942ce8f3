"""Compiles a kernel whose statements are marked, so that each mark tells the observer of the threads that pass it."""

from metalloid.backends.cpu.codegen import FLATTENED, VECTORISE, CpuCompilation
from metalloid.ir import ops
from metalloid.ir.builder import DROP, KEEP, Builder, rewriting
from metalloid.ir.mangling import unmangled
from metalloid.ir.marks import MARKER
from metalloid.ir.model import TRUE, Constant, Instruction, Module, Value
from metalloid.ir.operations import Level
from metalloid.ir.types import VOID
from metalloid.passes.pipeline import Pipeline, Stage, on_functions, on_module
from metalloid.passes.stages import CLANG, DECIDED, DEFINED, INLINED, UNPIN, simplified


@rewriting
def _make_events(builder: Builder, instruction: Instruction) -> Value | None:
    if instruction.op == ops.NEEDS_ALL_LANES:  # An observed variant keeps it for the checker.
        return DROP
    if instruction.op != "call" or unmangled(instruction.callee.name) != MARKER:
        return KEEP
    builder.append(ops.EVENT, VOID, TRUE, *instruction.arguments)
    return DROP


def _number_events(module: Module) -> None:
    """Event 0 is for where LLVM has merged the marks of two branches, so that each lane brings its own."""
    for event in module.instructions():
        if event.op == ops.EVENT:
            (mark,), event.detail = event.payload, 0
            if isinstance(mark, Constant):
                event.operands, event.detail = [event.condition], 1 + mark.bits


COVERED: Pipeline[CpuCompilation] = (
    CLANG,
    DECIDED,
    Stage("marked", Level.SOURCE, on_functions(_make_events)),
    DEFINED,
    INLINED,
    simplified(),
    Stage("instrumented", Level.SOURCE, UNPIN, on_module(_number_events)),
    FLATTENED,
    *VECTORISE,
)
