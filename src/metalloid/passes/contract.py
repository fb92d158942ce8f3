"""Decides, once for every mode, which products and sums become fused multiply-adds.

A product is fused into a sum if the source allows that for both, if nothing else uses it, and if the two stand in one
run of statements with no branch between them. That depends on nothing that modes optimise differently. Only floats are
fused, as most processors have no instruction for halves. What keeps the flag `contract`, a GPU may fuse besides.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping

from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.cfg import postorder
from metalloid.ir.model import Block, Function, Instruction, Module, Value
from metalloid.ir.signature import Builtin, Place
from metalloid.ir.types import FLOAT, Float, Pointer
from metalloid.passes.cse_and_dce import find_live, remove_unused

Runs = dict[Place, Block]
"""The block of Clang's output that each place was in."""


def find_runs(module: Module) -> Runs:
    blocks = (block for function in module.functions for block in function.blocks)
    return {each.site.place: block for block in blocks for each in block.instructions if each.site}


def seal_library(module: Module, builtins: Mapping[str, Builtin]) -> None:
    """A function such as `exp` gives the same result wherever it is called, and instruments take it for a whole."""
    roots = [each for each in module.functions if each.name in builtins and _is_maths(each, builtins[each.name])]
    for function in filter(None, postorder(None, lambda caller: caller.callees() if caller else roots)):
        _fuse(function, lambda _: None)
        for instruction in function.instructions():
            instruction.flags = tuple(flag for flag in instruction.flags if flag != "contract")


def contract(function: Function, runs: Runs) -> None:
    def run_of(instruction: Instruction) -> Hashable:
        site = instruction.site
        places = [each for each in (site.place, *site.callers) if each.line] if site else []
        return (runs.get(places[0]), *places[1:]) if places else None

    _fuse(function, run_of)


def _is_maths(function: Function, builtin: Builtin) -> bool:
    takes_numbers = not any(isinstance(argument.type, Pointer) for argument in function.arguments)
    return builtin.kind == "function" and isinstance(function.result, Float) and takes_numbers


def _fuse(function: Function, run_of: Callable[[Instruction], Hashable]) -> None:
    uses = Counter(operand for user in find_live(function, ops.ONLOOKERS) for operand in user.operands)

    def product(term: Value, sum_: Instruction) -> tuple[Instruction, bool] | None:
        """With whether the term is its negation."""
        if not isinstance(term, Instruction) or uses[term] > 1:
            return None
        if term.op == "fneg":
            return (found := product(term.value, sum_)) and (found[0], not found[1])
        return (
            (term, False) if term.op == "fmul" and "contract" in term.flags and run_of(term) == run_of(sum_) else None
        )

    def rule(builder: Builder, sum_: Instruction) -> Value | None:
        def negated(value: Value, is_negated: bool) -> Value:
            return builder.append("fneg", value.type, value) if is_negated else value

        if sum_.op == "llvm.fmuladd":
            return _spell_out(builder, sum_)
        if sum_.op not in ("fadd", "fsub") or sum_.type is not FLOAT or "contract" not in sum_.flags:
            return KEEP
        terms = (sum_.left, False), (sum_.right, sum_.op == "fsub")
        for (term, is_subtracted), addend in (terms, terms[::-1]):
            if found := product(term, sum_):
                factor = negated(found[0].left, found[1] != is_subtracted)
                return builder.append("llvm.fma", FLOAT, factor, found[0].right, negated(*addend))
        return KEEP

    rewrite(function, rule)
    remove_unused(function)


def _spell_out(builder: Builder, sum_: Instruction) -> Value:
    """LLVM's `fmuladd` leaves the choice to each code generator."""
    if sum_.type is FLOAT:
        return builder.append("llvm.fma", FLOAT, *sum_.operands)
    left, right, addend = sum_.operands
    product = builder.append("fmul", sum_.type, left, right)
    total = builder.append("fadd", sum_.type, product, addend)
    product.flags = total.flags = ("contract",)
    return total
