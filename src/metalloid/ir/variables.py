"""Lets a pass assign to variables, and then turns those into SSA values."""

from collections import defaultdict
from collections.abc import Callable

from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph
from metalloid.ir.model import Block, Function, Instruction, Undefined, Value
from metalloid.ir.types import VOID, Type


class Variable:
    def __init__(self, type_: Type) -> None:
        self.type = type_
        self.phis: list[Instruction] = []
        """Those that `promote_variables` made for it."""

    def get(self, builder: Builder) -> Value:
        return builder.append("get", self.type, detail=self)

    def set(self, builder: Builder, value: Value) -> None:
        builder.append("set", VOID, value, detail=self)


def read_from_variables(graph: Graph, must: Callable[[Instruction, Block], bool]) -> dict[Instruction, Variable]:
    """Where a value's use in a block passes the test, it gets a variable instead. The caller sets those."""
    variables: dict[Instruction, Variable] = {}
    reads = {block: Builder(Block()) for block in graph.order}
    for block in graph.order:
        for user in block.instructions:
            for index, (value, where) in enumerate(zip(user.operands, user.places_of_use(block), strict=True)):
                if isinstance(value, Instruction) and must(value, where):
                    user.operands[index] = variables.setdefault(value, Variable(value.type)).get(reads[where])
    for block, builder in reads.items():
        block.instructions[len(block.phis) : len(block.phis)] = builder.block.instructions
    return variables


def promote_variables(function: Function) -> None:
    """After Cytron et al. It may leave phis that are unused or trivial."""
    graph = Graph(function.blocks[0])
    phis = _place_phis(graph)
    replacements: dict[Value, Value] = {}
    current: dict[Variable, list[Value]] = defaultdict(list)

    def value_of(variable: Variable) -> Value:
        return current[variable][-1] if current[variable] else Undefined(variable.type)

    # A block on this stack is to be entered, and a list holds the variables to restore on leaving one.
    stack: list[Block | list[Variable]] = [graph.order[0]]
    while stack:
        block = stack.pop()
        if isinstance(block, list):
            for variable in block:
                current[variable].pop()
            continue
        assigned, kept = list(phis[block]), list(phis[block].values())
        for variable, phi in phis[block].items():
            current[variable].append(phi)
        for instruction in block.instructions:
            if instruction.op == "get":
                replacements[instruction] = value_of(instruction.detail)
            elif instruction.op == "set":
                current[instruction.detail].append(instruction.value)
                assigned.append(instruction.detail)
            else:
                kept.append(instruction)
        block.instructions = kept
        for successor in block.successors:
            for variable, phi in phis[successor].items():
                phi.add_incoming(block, value_of(variable))
        stack += [assigned, *graph.dominated[block]]
    function.substitute(replacements)


def _place_phis(graph: Graph) -> dict[Block, dict[Variable, Instruction]]:
    frontier: dict[Block, list[Block]] = defaultdict(list)
    assignments: dict[Variable, list[Block]] = defaultdict(list)
    for block in graph.order:
        for runner in graph.predecessors[block]:
            while runner is not graph.dominator[block] and frontier[runner][-1:] != [block]:
                frontier[runner].append(block)
                runner = graph.dominator[runner]
        for instruction in block.instructions:
            if instruction.op == "set":
                assignments[instruction.detail].append(block)
    phis: dict[Block, dict[Variable, Instruction]] = defaultdict(dict)
    for variable, blocks in assignments.items():
        while blocks:
            for join in frontier[blocks.pop()]:
                if variable not in phis[join]:
                    phis[join][variable] = phi = Instruction("phi", variable.type)
                    variable.phis.append(phi)
                    blocks.append(join)
    return phis
