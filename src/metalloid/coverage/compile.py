"""Compiles a kernel whose statements are marked, so that each mark tells the observer of the threads that pass it."""

from metalloid.backends.cpu.binary import Binary
from metalloid.backends.cpu.codegen import compile_lowered, lower
from metalloid.backends.cpu.machine import Machine
from metalloid.backends.cpu.variant import Variant
from metalloid.ir.builder import DROP, KEEP, Builder, rewrite
from metalloid.ir.mangling import unmangled
from metalloid.ir.marks import MARKER
from metalloid.ir.model import TRUE, Constant, Instruction, Module, Value
from metalloid.ir.program import Settings
from metalloid.ir.signature import Translation
from metalloid.ir.types import VOID
from metalloid.ir.unsupported import refusals_as_errors
from metalloid.passes.pin_variables import unpin_variables
from metalloid.passes.pipeline import define, read, simplify_fully


def compile_covered(translation: Translation, settings: Settings, variant: Variant, machine: Machine) -> Binary:
    signature = translation.signature
    with refusals_as_errors(signature):
        module = read(translation)
        for function in module.functions:
            rewrite(function, _make_event)
        define(module, signature, settings)
        module = simplify_fully(module, settings.unroll_threshold)
        unpin_variables(module, overrun_too=True)
        _number_events(module)
        return compile_lowered(lower(module, signature, settings, variant), machine)


def _make_event(builder: Builder, instruction: Instruction) -> Value | None:
    if instruction.op == "mtl.needs_all_lanes":  # An observed variant keeps it for the checker.
        return DROP
    if instruction.op != "call" or unmangled(instruction.operands[0].name) != MARKER:
        return KEEP
    builder.append("mtl.event", VOID, TRUE, instruction.operands[1])
    return DROP


def _number_events(module: Module) -> None:
    """Event 0 is for where LLVM has merged the marks of two branches, so that each lane brings its own."""
    for event in module.instructions():
        if event.op == "mtl.event":
            event.detail = 1 + event.fixed(1) if isinstance(event.operands[1], Constant) else 0
            if event.detail:
                del event.operands[1]
