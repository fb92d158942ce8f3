"""Compiles a kernel with its checks: the same stages as for a plain run, with more passes and fewer simplifications."""

from metalloid.backends.cpu.codegen import compile_lowered, lower
from metalloid.backends.cpu.machine import Machine
from metalloid.backends.cpu.variant import Variant
from metalloid.check.passes.context import Context, candidates
from metalloid.check.passes.detect_hangs import detect_hangs
from metalloid.check.passes.mark_source import mark_source
from metalloid.check.passes.shadow_memory import ShadowMemory
from metalloid.check.passes.track_values import is_blank, track_values
from metalloid.check.passes.track_wraps import track_wraps
from metalloid.check.passes.watch_accesses import watch_accesses
from metalloid.check.passes.watch_barriers import watch_barriers
from metalloid.check.passes.watch_operations import watch_operations
from metalloid.check.probes import CheckedBinary, Variable, Watch
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import Function, Instruction, Module, Value, constant
from metalloid.ir.program import Settings
from metalloid.ir.signature import Translation
from metalloid.ir.types import THREADGROUP, innermost
from metalloid.ir.unsupported import refusals_as_errors
from metalloid.passes.cse_and_dce import cse_and_dce
from metalloid.passes.llvm import INLINE, simplify
from metalloid.passes.lower_pointers import Objects
from metalloid.passes.make_reducible import make_reducible
from metalloid.passes.pin_variables import pin_variables, unpin_variables
from metalloid.passes.pipeline import define, read
from metalloid.passes.stages import Dump, finish_stage

# These keep every access, operation and type as the source has it. Nothing is combined or unrolled.
_CLEAN_UP = ("sroa", "sccp", "simplify_cfg")


def compile_checked(
    translation: Translation,
    settings: Settings,
    variant: Variant,
    watch: Watch,
    machine: Machine,
    dump: Dump | None = None,
) -> CheckedBinary:
    signature = translation.signature
    with refusals_as_errors(signature):
        module = read(translation, for_checker=True)
        element_sizes = _element_sizes(module)
        marks = mark_source(module)
        define(module, signature, settings)
        finish_stage("marked", module, dump)
        module = make_reducible(_simplify(module))
        finish_stage("simplified", module, dump)

        lowered = lower(module, signature, settings, variant)
        objects = lowered.objects
        objects.has_shadows = True
        context = Context(objects, watch, marks)
        _instrument(module, context, variant.width)
        binary = compile_lowered(lowered, machine, dump)
    variables = _variables(objects, element_sizes)
    return CheckedBinary(binary, tuple(context.probes), context.origins, variables, objects.first_shadow)


def _simplify(module: Module) -> Module:
    pin_variables(module)
    module = simplify(module, ("sroa", "simplify_cfg", *INLINE, *_CLEAN_UP, "sroa"))
    unpin_variables(module)
    module = simplify(module, (*_CLEAN_UP, *_CLEAN_UP, "aggressive_dce", "lower_switch", "global_dead_code_eliminate"))
    unpin_variables(module, overrun_too=True)
    return module


def _instrument(module: Module, context: Context, width: int) -> None:
    for function in module.functions:
        cse_and_dce(function)
        _inherit_sites(function)
        watch_accesses(function, context)
        watch_operations(function, context)
        watch_barriers(function, context, has_slots=function is module.kernel)
    if context.watch.values:
        stores = (each for each in module.instructions() if each.op == "mtl.store" and is_blank(each.operands[2]))
        variables = (each for store in stores for each in candidates(store.operands[0]) or ())
        shadows = ShadowMemory(context, {each.fixed(0) for each in variables if isinstance(each, Instruction)})
        for function in module.functions:
            track_values(function, context, shadows, width)
    for function in module.functions:
        rewrite(function, _drop_marker)
        cse_and_dce(function)
        if context.watch.wraps:
            track_wraps(function, context)
    detect_hangs(module, context)


def _inherit_sites(function: Function) -> None:
    """LLVM forgets the line of an instruction that it moves out of a branch. That of the one before is close."""
    site = None
    for instruction in function.instructions():
        site = instruction.site = instruction.site or site


def _drop_marker(builder: Builder, instruction: Instruction) -> Value | None:
    if instruction.op in ("mtl.undefined", "mtl.member", "mtl.missing_constant"):
        return constant(instruction.type, 0)
    return instruction.operands[0] if instruction.op in ("mtl.spoil", "mtl.clean", "mtl.derived") else KEEP


def _element_sizes(module: Module) -> dict[tuple[str, int], int]:
    """By each variable's name and size, which is all that is left of its type later."""
    sizes = {(each.name, each.size): each.element_size for each in module.globals}
    variables = (each for each in module.instructions() if each.op == "alloca")
    return sizes | {(each.name, each.detail.size): innermost(each.detail).size for each in variables}


def _variables(objects: Objects, element_sizes: dict[tuple[str, int], int]) -> dict[int, Variable]:
    variables = {}
    for number, each in enumerate(objects.globals, objects.first_global):
        memory = "threadgroup" if each.space == THREADGROUP else "constant"
        variables[number] = Variable(each.name, memory, each.size, element_sizes.get((each.name, each.size), each.size))
    for number, local in enumerate(objects.locals, objects.first_local):
        variables[number] = Variable(
            local.name, "thread", local.size, element_sizes.get((local.name, local.size), local.size), local.site
        )
    return variables
