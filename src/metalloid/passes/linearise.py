"""Replaces divergent branches by masks, so that all the branches that are left are uniform.

This is the partial linearisation of Moll and Hack (PLDI 2018), in the order that `analysis/schedule.py` gives.
No block runs with an empty mask. Each operation that is declared as masked gets its block's as its last operand.
"""

from metalloid.analysis.shape import VARYING, uniform
from metalloid.analysis.uniformity import Uniformity
from metalloid.ir import ops
from metalloid.ir.builder import KEEP, Builder, rewrite
from metalloid.ir.model import Block, Function, Instruction, Undefined, Value, constant
from metalloid.ir.types import integer
from metalloid.ir.variables import Variable, promote_variables
from metalloid.passes.cse_and_dce import remove_trivial_phis, remove_unused


def linearise(function: Function, uniformity: Uniformity) -> None:
    _Lineariser(function, uniformity).run()


class _Lineariser:
    def __init__(self, function: Function, uniformity: Uniformity) -> None:
        self.function = function
        self.uniformity = uniformity
        self.schedule = uniformity.schedule
        self.ranking = self.schedule.ranking
        self.mask_type = integer(uniformity.width)
        self.phis = {block: block.phis for block in self.ranking.order}
        self.variables = {phi: Variable(phi.type) for phis in self.phis.values() for phi in phis}
        self.arrivals = {block: Variable(self.mask_type) for block in self.ranking.order}
        """The lanes that stand at each block."""
        self.guards = {
            block: function.add_block("any") for block in self.ranking.order if block in self.schedule.skippable
        }
        self.masks: dict[Block, Value] = {}
        self.reads: dict[Value, Value] = {}

    def run(self) -> None:
        for block in self.ranking.order:
            if block in self.guards:
                builder = Builder(self.guards[block])
                is_reached = builder.compare("ne", self.arrivals[block].get(builder), 0)
                builder.branch(is_reached, block, self.entrance(self.schedule.waiting[block]))
            self.convert(block)
        self.function.substitute(self.reads)
        promote_variables(self.function)

        shapes = self.uniformity.shapes
        for original, variable in self.variables.items():
            shapes |= dict.fromkeys(variable.phis, shapes[original])
        for variable in self.arrivals.values():
            shapes |= dict.fromkeys(variable.phis, uniform(self.mask_type.bits))
        remove_unused(self.function)
        remove_trivial_phis(self.function)
        rewrite(self.function, _drop_needless_blend)
        remove_unused(self.function)

    def entrance(self, pending: frozenset[Block]) -> Block:
        """Where control goes when lanes may stand at these blocks."""
        first = self.ranking.first(pending)
        return self.guards.get(first, first)

    def convert(self, block: Block) -> None:
        *body, terminator = block.instructions[len(self.phis[block]) :]
        block.instructions = []
        builder = Builder(block, terminator.site)
        if block is self.ranking.order[0]:
            mask: Value = builder.append(ops.ENTRY_MASK, self.mask_type)
        elif source := self.schedule.mask_source(block):
            mask = self.masks[source]
        else:
            mask = self.arrivals[block].get(builder)
        self.masks[block] = mask
        self.reads |= {phi: self.variables[phi].get(builder) for phi in self.phis[block]}
        for instruction in body:
            if instruction.op.is_masked:
                instruction.operands.append(mask)
        block.instructions += body

        # What an earlier iteration left in the variables must not count, nor stay alive.
        for later in self.ranking.anchored[block]:
            self.arrivals[later].set(builder, constant(self.mask_type, 0))
            for phi in self.phis[later]:
                self.variables[phi].set(builder, Undefined(phi.type))
        self.convert_terminator(builder, terminator, mask)

    def convert_terminator(self, builder: Builder, terminator: Instruction, mask: Value) -> None:
        block, targets = builder.block, terminator.targets
        if not targets:
            block.instructions.append(terminator)
        elif len(targets) == 1:
            self.go(builder, block, {targets[0]: mask})
        elif block in self.schedule.divergent_branches:
            holds = builder.append(ops.MASK, self.mask_type, terminator.condition)
            yes, no = builder.and_(mask, holds), builder.and_(mask, builder.not_(holds))
            self.go(builder, block, {targets[0]: yes, targets[1]: no})
        else:
            edges = [self.function.add_block("edge") for _ in targets]
            builder.branch(terminator.condition, edges[0], edges[1])
            for edge, target in zip(edges, targets, strict=True):
                self.go(Builder(edge), block, {target: mask})

    def go(self, builder: Builder, source: Block, edges: dict[Block, Value]) -> None:
        """Sends lanes along edges, and control to the first block that may have any."""
        waiting = self.schedule.waiting[source]
        for target, mask in edges.items():
            arrivals = self.arrivals[target]
            arrivals.set(builder, builder.or_(arrivals.get(builder), mask) if target in waiting else mask)
            for phi in self.phis[target]:
                variable, value = self.variables[phi], phi.incoming(source)
                if target in waiting:
                    value = builder.append(ops.BLEND, phi.type, mask, value, variable.get(builder))
                    self.uniformity.shapes[value] = VARYING
                variable.set(builder, value)
        builder.jump(self.entrance(waiting.union(edges)))


def _drop_needless_blend(builder: Builder, instruction: Instruction) -> Value | None:
    if instruction.op != ops.BLEND:
        return KEEP
    _, yes, no = instruction.operands
    if isinstance(no, Undefined) or no is yes:
        return yes
    return no if isinstance(yes, Undefined) else KEEP
