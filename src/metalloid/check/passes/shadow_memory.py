"""Keeps taints in memory. An object's shadow is another object, so the back end treats both alike."""

from dataclasses import replace

from metalloid.analysis.provenance import candidates
from metalloid.check.passes import taint
from metalloid.check.passes.context import Context, replaces_all
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.model import FALSE, TRUE, Block, Constant, Instruction, Value, constant
from metalloid.ir.types import I32, VOID


class ShadowMemory:
    def __init__(self, context: Context, blank_locals: set[int]) -> None:
        """`blank_locals` are those that a declaration leaves unwritten."""
        self.context = context
        self.blank_locals = blank_locals
        self.shadowed = set(context.watch.marked) | (set() if context.watch.screens else context.threadgroup)
        variables = context.objects.locals
        self.local_count = len(variables)
        # A screening build stores no taints, so only what was never written can have any.
        self.shadowed_locals = blank_locals if context.watch.screens else set(range(self.local_count))
        for number, local in enumerate(list(variables)):
            variables.append(replace(local, name="", size=local.size * (number in self.shadowed_locals)))
            entry = Builder(Block())
            entry.append(ops.CLEAR, VOID, constant(I32, self.local_count + number))
            local.function.blocks[0].instructions[:0] = entry.block.instructions

    def covers(self, access: Instruction) -> bool:
        """Whether its object may have a shadow. One that has none reads as clean."""
        objects = candidates(access.object)
        if objects is None:
            return "external" not in access.flags or bool(self.context.watch.marked)
        return any(
            each in self.shadowed if isinstance(each, int) else each.number in self.shadowed_locals for each in objects
        )

    def may_be_blank(self, access: Instruction) -> bool:
        objects = candidates(access.object)
        return objects is None or any(isinstance(each, int) or each.number in self.blank_locals for each in objects)

    def is_output(self, builder: Builder, access: Instruction) -> Value:
        object_, written = access.object, set(self.context.watch.written)
        objects = candidates(object_)
        if "external" in access.flags or (objects is not None and objects <= written):
            return TRUE
        is_output: Value = FALSE
        for number in sorted(written if objects is None else written & objects):
            is_output = builder.or_(is_output, builder.compare("eq", object_, number))
        return is_output

    def load(self, builder: Builder, access: Instruction) -> Value:
        return self._access(builder, ops.LOAD, access)

    def store(self, builder: Builder, access: Instruction, own: Value) -> None:
        self._access(builder, ops.STORE, access, own)

    def _access(self, builder: Builder, op: str, access: Instruction, *values: Value) -> Value:
        object_, offset = access.object, access.offset
        type_ = VOID if values else taint.type_for(access.type)
        twin = builder.append(op, type_, self._shadow_of(builder, object_), offset, *values)
        twin.flags = ("silent", *(flag for flag in access.flags if flag == "private"))
        if values and access.op == ops.ATOMIC and not replaces_all(access):
            twin.flags += ("sparse",)  # such an operation never makes a bad value good
        return twin

    def _shadow_of(self, builder: Builder, object_: Value) -> Value:
        objects = self.context.objects
        if isinstance(object_, Constant):
            return constant(I32, object_.bits + objects.first_shadow)
        if isinstance(object_, Instruction) and object_.op == ops.LOCAL:
            return builder.append(ops.LOCAL, I32, constant(I32, object_.number + self.local_count))
        is_local = builder.compare("uge", object_, objects.first_local)
        return builder.add(object_, builder.select(is_local, constant(I32, self.local_count), objects.first_shadow))
