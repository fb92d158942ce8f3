"""Follows undefined and non-finite values from where they are made to where they matter.

Each value gets taints, which are computed beside it and kept in a shadow of each variable. An undefined value is
reported when it decides a branch or an address, and either kind when it is written to a buffer or a texture.
Taints are built on demand, from those sinks backwards, and only for values that can be bad at all.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from metalloid.analysis.provenance import candidates
from metalloid.check.passes import taint
from metalloid.check.passes.context import Additions, Context, replaces_all
from metalloid.check.passes.shadow_memory import ShadowMemory
from metalloid.check.passes.taint import are_clean, highest, is_non_finite, repeated, spread
from metalloid.check.probes import (
    DOMAIN_TAGS,
    FROM_INFINITY_TAGS,
    GIVEN_INFINITY,
    GIVEN_NAN,
    NEVER_WRITTEN,
    NON_FINITE_TAGS,
    OVERFLOW_TAGS,
    SUSPECT_TAGS,
    UNDEFINED_TAGS,
    Action,
    Origin,
    Probe,
)
from metalloid.ir import ops
from metalloid.ir.builder import Builder, combined
from metalloid.ir.cfg import postorder
from metalloid.ir.model import TRUE, Block, Constant, Function, Instruction, Value, constant, float_constant
from metalloid.ir.program import Site
from metalloid.ir.search import reachable
from metalloid.ir.types import FLOAT, HALF, I1, I32, I64, VOID, Float, Type

# A result of these is not finite if any operand is not, so a whole expression of them needs only one test.
_STICKY = frozenset({"fadd", "fsub", "fmul", "fneg", "llvm.fma", "llvm.fmuladd"})
_MAX_TERMS = 16
_MAKE_NON_FINITE = (_STICKY - {"fneg"}) | {"fdiv", "frem", "fptrunc", "sitofp", "uitofp", "llvm.sqrt"}
_MAKE_NON_FINITE |= {ops.DERIVED, ops.TILE_MULTIPLY}
_COPIES = frozenset({"phi", "select", "bitcast", "llvm.canonicalize", "llvm.arithmetic.fence"})
_FORGET_NON_FINITE = frozenset({"icmp", "fcmp", "llvm.fptosi.sat", "llvm.fptoui.sat", "llvm.is.fpclass", ops.BALLOT})
_CHOICES = ("phi", "select", "llvm.canonicalize")
_SUMMING = ("fadd", "fpext", "fptrunc", "phi", "llvm.canonicalize", "bitcast", "trunc")
_MAX_USES = 3
_OVERFLOWING = ("arithmetic", "lanes", "fptrunc", "sitofp", "uitofp")
_GROWING = ("pow", "powr")
_MONOTONIC = ("exp", "log", "sqrt", "rsqrt")
_INVERSES = ("rsqrt", "pow", "powr")
_LEAST_DIVIDEND = 64
"""A smaller number over a sum that overflowed a half is nearly zero anyway."""


def track_values(function: Function, context: Context, shadows: ShadowMemory, width: int) -> None:
    Tracker(function, context, shadows, width).run()


def _is_whole_number(value: Value) -> bool:
    """Only a half is too narrow for some integers."""
    return isinstance(value, Instruction) and value.op in ("sitofp", "uitofp") and value.type is not HALF


def _makes_non_finite(value: Value) -> bool:
    if not isinstance(value, Instruction) or _is_whole_number(value):
        return False
    return value.op in _MAKE_NON_FINITE or (value.op.crosses_lanes and isinstance(value.type, Float))


def _is_tagged(value: Value) -> bool:
    """Whether its taints show it whenever it is not finite, as those of a running sum do."""

    def copied(each: Value) -> list[Value]:
        return each.operands[each.op == "select" :] if isinstance(each, Instruction) and each.op in _CHOICES else []

    def is_finite(each: Value) -> bool:
        is_finite_constant = isinstance(each, Constant) and is_non_finite(Builder(Block()), each) is not TRUE
        return is_finite_constant or _is_whole_number(each)

    return all(copied(each) or _makes_non_finite(each) or is_finite(each) for each in postorder(value, copied))


def is_blank(value: Value) -> bool:
    """Whether it is what a declaration stores: `mtl.undefined`, perhaps repeated."""
    while isinstance(value, Instruction) and value.op in ("mul", "zext", "trunc", "bitcast"):
        if value.op == "mul" and value.right is not repeated(value.type, 1):
            return False
        value = value.operands[0]
    return isinstance(value, Instruction) and value.op == ops.UNDEFINED


class Tracker:
    def __init__(self, function: Function, context: Context, shadows: ShadowMemory, width: int) -> None:
        self.function = function
        self.context = context
        self.shadows = shadows
        self.width = width
        self.additions = Additions(function)
        self.known: dict[Value, Value] = {}
        self.tiles: dict[Value, list[Value]] = {}
        self.users = function.users()
        self.arithmetic_of_lines: dict[object, Origin] = {}
        undefined = self.reached_from(filter(self.makes_undefined, function.instructions()), ())
        non_finite = self.reached_from(filter(_makes_non_finite, function.instructions()), _FORGET_NON_FINITE)
        self.maybe_non_finite = non_finite
        self.has_halves = any(each.type is HALF for each in non_finite)
        inverted = ((each, self.inverted(each)) for each in function.instructions())
        self.absorbers = {each: value for each, value in inverted if value in non_finite or value in undefined}
        """The operations that may turn an overflow into a zero, with the operand that would be infinite."""
        self.maybe_undefined = undefined | self.reached_from(self.absorbers, ())
        self.maybe_bad = self.maybe_undefined | non_finite

    def inverted(self, instruction: Instruction) -> Value | None:
        """A float overflows so late that nearly any number over it is rightly zero, unless it is a root."""
        if quotient := self.quotient(instruction):
            return quotient[1] if self.has_halves or self.is_root(quotient[1]) else None
        return instruction.arguments[0] if self.function_name(instruction) in _INVERSES else None

    def quotient(self, instruction: Instruction) -> Sequence[Value]:
        """The dividend and the divisor, if it divides."""
        if self.function_name(instruction) == "divide":
            return instruction.arguments
        return instruction.operands if instruction.op == "fdiv" else ()

    def function_name(self, instruction: Instruction) -> str:
        return self.context.marks[instruction.mark].name.rpartition(":")[2] if instruction.op == ops.DERIVED else ""

    def makes_undefined(self, instruction: Instruction) -> bool:
        if instruction.op in (ops.LOAD, ops.ATOMIC):
            return self.shadows.covers(instruction) or self.may_stray(instruction)
        return instruction.op in (ops.UNDEFINED, ops.POISON, ops.SHUFFLE, ops.GET)

    def may_stray(self, load: Instruction) -> bool:
        objects, overrun = candidates(load.object), self.context.watch.overrun
        return bool(overrun) and (objects is None or not objects.isdisjoint(overrun))

    def reached_from(self, sources: Iterable[Instruction], stops: Iterable[str]) -> set[Value]:
        unvisited, ends = list(sources), {*stops, *ops.ACCESSES, ops.CLEAN}
        reached: set[Value] = set(unvisited)
        while unvisited:
            for user in self.users[unvisited.pop()]:
                if user not in reached and user.op not in ends and user.type is not VOID:
                    reached.add(user)
                    unvisited.append(user)
        return reached

    def run(self) -> None:
        for block in self.function.blocks:
            reported: set[Value] = set()
            for instruction in block.instructions:
                op, operands = instruction.op, instruction.operands
                if op in ops.ACCESSES:
                    for part in (instruction.object, instruction.offset):
                        self.require_defined(instruction, part, "address", reported)
                if op == "br" and operands:
                    self.require_defined(instruction, instruction.condition, "branch", reported)
                elif op == ops.STORE:
                    blank = repeated(instruction.value.type, NEVER_WRITTEN)
                    is_declaration = "private" in instruction.flags and is_blank(instruction.value)
                    self.write(instruction, blank if is_declaration else self.taints(instruction.value))
                elif op == ops.ATOMIC and instruction.detail != "load":
                    kept = [] if replaces_all(instruction) else [self.taints(instruction)]
                    given = self.taints(instruction.value)
                    self.write(instruction, highest(self.additions.after(instruction), given, *kept))
                elif op == ops.PUT:
                    self.put(instruction)
        self.additions.apply()

    def put(self, put: Instruction) -> None:
        self.additions.after(put).append(ops.PUT, VOID, self.taints(put.value), detail=put.detail + 1)

    def require_defined(self, user: Instruction, value: Value, subject: str, reported: set[Value]) -> None:
        if value in self.maybe_undefined and (own := self.taints(value)) not in reported:
            reported.add(own)
            builder = self.additions.before(user)
            self.context.event(
                builder, Action.TAINT_SINK, Probe(subject, user.site), taint.are_undefined(builder, own), own
            )

    def write(self, store: Instruction, own: Value) -> None:
        if store.op == ops.ATOMIC:
            self.taints(store)  # which must be read before they are replaced
        builder, object_, offset = self.additions.after(store), store.object, store.offset
        is_output = self.shadows.is_output(builder, store)
        is_bad = builder.compare("ne", builder.and_(own, repeated(own.type, 0xFF ^ GIVEN_INFINITY ^ GIVEN_NAN)), 0)
        probe = Probe("output", store.site, own.type.size, store.value.type.text)
        self.context.event(
            builder, Action.TAINT_SINK, probe, builder.and_(is_bad, is_output), own, object_, offset, store.value
        )
        if self.shadows.covers(store):
            self.shadows.store(builder, store, builder.select(builder.not_(is_output), own, 0))

    def taints(self, value: Value) -> Value:
        if value not in self.maybe_bad:
            return repeated(value.type, 0)
        if value not in self.known:
            assert isinstance(value, Instruction)
            self.known[value] = self.derive(self.additions.after(value), value)
        return self.known[value]

    def undefined(self, builder: Builder, value: Value, type_: Type) -> Value:
        """The taints of a value of that type which depends on `value`, but cannot pass on a NaN."""
        if value not in self.maybe_undefined:
            return repeated(type_, 0)
        own = self.taints(value)
        return spread(builder, own if value.type is I1 else taint.only_undefined(builder, own), type_)

    def converted(self, builder: Builder, own: Value, type_: Type) -> Value:
        return own if own.type.size == type_.size else spread(builder, own, type_)

    def derive(self, builder: Builder, instruction: Instruction) -> Value:
        op, operands, type_ = instruction.op, instruction.operands, instruction.type
        match op:
            case "phi":
                self.known[instruction] = phi = builder.append("phi", taint.type_for(type_))
                for block, value in zip(instruction.targets, operands, strict=True):
                    phi.add_incoming(block, self.taints(value))
                return phi
            case "select":
                chosen = builder.select(
                    instruction.condition, self.taints(instruction.yes), self.taints(instruction.no)
                )
                return highest(builder, chosen, self.undefined(builder, instruction.condition, type_))
            case "bitcast" | "llvm.canonicalize" | "llvm.arithmetic.fence":
                return self.taints(instruction.value)
            case ops.GET:
                return builder.append(op, taint.type_for(type_), detail=instruction.detail + 1)
            case ops.LOAD | ops.ATOMIC:
                own = self.read(builder, instruction)
                return self.strayed(builder, own, instruction) if self.may_stray(instruction) else own
            case ops.UNDEFINED:
                origin = self.context.marked(instruction)._replace(uses=self.first_uses(instruction))
                return repeated(type_, self.context.number(origin, UNDEFINED_TAGS))
            case ops.POISON:
                own, origin = self.taints(instruction.value), self.context.marked(instruction)
                if origin.cause in ("shift", "conversion") and not self.is_written(instruction, origin):
                    return own
                if origin.cause == "conversion":
                    return self.as_integer(builder, own, origin, *instruction.payload)
                return self.poisoned(builder, own, instruction.condition, origin, *instruction.payload)
            case ops.SHUFFLE:
                return self.shuffled(builder, instruction)
            case ops.BALLOT:
                votes = self.undefined(builder, instruction.value, I32)
                return spread(builder, self.across_lanes(builder, instruction, votes), type_)
            case _ if op.crosses_lanes and not isinstance(type_, Float):
                own = self.converted(builder, self.taints(instruction.value), I32)
                return self.converted(builder, self.across_lanes(builder, instruction, own), type_)
            case "extractvalue":
                return self.tile_element(builder, instruction)
        if op in _FORGET_NON_FINITE:
            return highest(builder, *(self.undefined(builder, each, type_) for each in operands))
        return (
            self.of_float(builder, instruction) if isinstance(type_, Float) else self.of_integer(builder, instruction)
        )

    def read(self, builder: Builder, load: Instruction) -> Value:
        held = self.shadows.load(builder, load)
        if not self.shadows.may_be_blank(load):
            return held
        tag = self.context.number(Origin("memory", load.site), UNDEFINED_TAGS)
        is_unwritten = builder.compare("uge", held, NEVER_WRITTEN << (held.type.bits - 8))
        self.context.note(builder, tag, is_unwritten, load.object, load.offset, constant(I32, held.type.size))
        return builder.select(is_unwritten, builder.and_(held, repeated(held.type, tag)), held)

    def strayed(self, builder: Builder, own: Value, load: Instruction) -> Value:
        sizes = constant(I32, self.context.objects.first_shadow)
        size = builder.append(ops.LOAD, I64, sizes, builder.mul(builder.resize(load.object, I64), I64.size))
        size.flags = ("silent",)
        is_inside = builder.compare("ult", load.offset, builder.binary("llvm.usub.sat", size, load.type.size - 1))
        return builder.select(
            is_inside, own, repeated(own.type, self.context.number(Origin("stray", None), UNDEFINED_TAGS))
        )

    def is_written(self, marker: Instruction, origin: Origin) -> bool:
        """The library uses the operators of vectors too, and knows what they do at their edges."""
        return not marker.site or self.context.written.has(marker, origin.name)

    def as_integer(self, builder: Builder, own: Value, origin: Origin, *payload: Value) -> Value:
        """Metal turns a NaN into 0, so that is suspect only if the kernel made it."""
        number, source = _as_float(builder, payload[0]), self.taints(payload[0])
        is_signed = "fptosi" in origin.name
        low, end = -(is_signed << origin.number - 1), 1 << origin.number - is_signed
        below = ("ole", low - 1) if low > -(1 << 24) else ("olt", low)
        is_suspect = taint.are_from(builder, source, NON_FINITE_TAGS)
        for predicate, bound in below, ("oge", end):
            is_suspect = builder.or_(
                is_suspect, builder.compare_floats(predicate, number, float_constant(FLOAT, bound))
            )
        return self.poisoned(builder, own, is_suspect, origin, source, number, tags=SUSPECT_TAGS)

    def absorbed(self, builder: Builder, own: Value, absorber: Instruction) -> Value:
        """An overflow that is inverted gives a zero, where the true result may be far from that."""
        infinite = self.absorbers[absorber]
        assert infinite is not None
        source = self.taints(infinite)
        is_suspect = builder.and_(taint.are_from(builder, source, OVERFLOW_TAGS), builder.compare("eq", own, 0))
        size: Value = float_constant(FLOAT, math.inf)
        if (quotient := self.quotient(absorber)) and not self.is_root(infinite) and not self.is_total(infinite):
            size = builder.append("llvm.fabs", FLOAT, _as_float(builder, quotient[0]))
            is_suspect = builder.and_(
                is_suspect, builder.compare_floats("oge", size, float_constant(FLOAT, _LEAST_DIVIDEND))
            )
        origin = Origin("absorption", absorber.site, self.function_name(absorber) or "a division")
        return self.poisoned(builder, own, is_suspect, origin, source, size, tags=SUSPECT_TAGS)

    def is_root(self, value: Value, depth: int = 4) -> bool:
        """Whether it is a square root, perhaps kept away from zero."""
        if not isinstance(value, Instruction) or not depth:
            return False
        if value.op == "llvm.sqrt" or self.function_name(value) == "sqrt":
            return True
        is_nearly_copy = value.op in ("fpext", "fptrunc", "fadd", "llvm.maxnum", "llvm.canonicalize", "select")
        return is_nearly_copy and any(self.is_root(each, depth - 1) for each in value.operands)

    def is_total(self, value: Value) -> bool:
        """Whether it is a sum over lanes or over a loop. All that is normalised by it is then zero."""

        def terms(each: Value) -> list[Value]:
            if not isinstance(each, Instruction) or (
                each.op == "fadd" and float_constant(each.type, 1) in each.operands
            ):
                return []  # as in a sigmoid
            return each.operands[2:] if each.op == "llvm.fma" else each.operands if each.op in _SUMMING else []

        parts = (each for each in reachable([value], terms) if isinstance(each, Instruction))
        return any(
            each.op.crosses_lanes
            or (each.op == ops.LOAD and self.context.threadgroup.issuperset(candidates(each.object) or [0]))
            or (each.op == "phi" and each in reachable(each.operands, terms))
            for each in parts
        )

    def first_uses(self, blank: Instruction) -> tuple[Site, ...]:
        unvisited, seen, sites = [blank], {blank}, set()
        while unvisited:
            for user in self.users[unvisited.pop()]:
                if user.op not in _COPIES:
                    sites.add(user.site)
                elif user not in seen:
                    seen.add(user)
                    unvisited.append(user)
        ordered = sorted(filter(None, sites), key=lambda site: (*site.callers[::-1], site.place), reverse=True)
        return tuple({site.place.line: site for site in ordered}.values())[::-1][:_MAX_USES]

    def poisoned(
        self,
        builder: Builder,
        own: Value,
        condition: Value,
        origin: Origin,
        *payload: Value,
        tags: range = UNDEFINED_TAGS,
    ) -> Value:
        if isinstance(condition, Constant) and not condition.bits:
            return own
        tag = self.context.number(origin, tags)
        is_new = builder.and_(condition, builder.not_(taint.are_undefined(builder, own)))
        self.context.note(builder, tag, is_new, *payload)
        return builder.select(is_new, repeated(own.type, tag), own)

    def shuffled(self, builder: Builder, shuffle: Instruction) -> Value:
        value, source = shuffle.operands
        own = self.taints(value)
        moved: Value = own if isinstance(own, Constant) else builder.append(ops.SHUFFLE, I32, own, source)
        active = builder.append(ops.BALLOT, I64, TRUE)
        lane = builder.and_(source, self.width - 1)
        bits = builder.resize(active, I32 if self.width <= 32 else I64)
        is_idle = builder.compare(
            "eq", builder.and_(builder.binary("lshr", bits, builder.resize(lane, bits.type)), 1), 0
        )
        is_idle = builder.or_(is_idle, builder.compare("uge", source, self.width))
        moved = builder.select(builder.not_(is_idle), moved, 0)
        read = self.poisoned(builder, moved, is_idle, Origin("lane", shuffle.site), source, active)
        return highest(builder, read, self.undefined(builder, source, I32))

    def across_lanes(self, builder: Builder, function: Instruction, own: Value) -> Value:
        """The highest of the lanes that a SIMD-group function draws on: all, unless it is known to take fewer."""
        if are_clean(own):
            return own
        scan, in_quads = (function.scan, function.in_quads) if function.op == ops.COMBINE else ("reduce", False)
        return combined(builder, own, "umax", scan, bool(in_quads))

    def of_integer(self, builder: Builder, instruction: Instruction) -> Value:
        """Bytes that are only moved or masked keep their own taints, so a value may be built up part by part."""
        op, operands, type_ = instruction.op, instruction.operands, instruction.type
        own = [self.taints(operand) for operand in operands]
        if op == "trunc" and type_ is I1:
            return self.undefined(builder, instruction.value, I1)
        if op in ("zext", "sext", "trunc"):
            return builder.resize(own[0], taint.type_for(type_))
        if op in ops.SHIFTS and isinstance(by := instruction.right, Constant) and by.bits % 8 == 0:
            return builder.binary("shl" if op == "shl" else "lshr", own[0], by.bits)
        if op in ("and", "or", "mul"):
            own = [
                self.unless_absorbed(builder, op, own[index], operands[1 - index], own[1 - index]) for index in (0, 1)
            ]
        together = highest(builder, *(self.converted(builder, each, type_) for each in own))
        return together if op in ("and", "or", "xor", "add", "sub") else spread(builder, together, type_)

    def unless_absorbed(self, builder: Builder, op: str, own: Value, other: Value, others: Value) -> Value:
        """A good operand can decide the result by itself: zero does for `and` and `mul`, and all ones for `or`."""
        absorbing = -1 if op == "or" else 0
        if isinstance(other, Constant) and op != "mul" and other.type.bits >= 8:
            # A mask that clears a few bits is setting a bit-field, whose byte must then count as set.
            masks = other.bits.to_bytes(other.type.size)
            sets_field = op == "and" and other.signed < 0
            kept = [0xFF * (byte == 0xFF if sets_field else byte != absorbing & 0xFF) for byte in masks]
            return builder.and_(own, int.from_bytes(kept))
        if are_clean(own):
            return own
        absorbs = builder.and_(builder.compare("eq", other, absorbing), builder.compare("eq", others, 0))
        return builder.select(builder.not_(absorbs), own, 0)

    def inherited(self, builder: Builder, operands: Sequence[Value], type_: Type) -> Value:
        """Their taints for a result of that type, where a NaN or an infinity that came from outside has one too."""
        taints, unknown = list[Value](), defaultdict[Type, list[Value]](list)
        for each in operands:
            if not isinstance(each.type, Float):
                taints.append(self.undefined(builder, each, type_))
                continue
            taints.append(self.converted(builder, self.taints(each), type_))
            if not _is_tagged(each):
                unknown[each.type].append(each)
        return highest(builder, *taints, *(taint.of_given(builder, each, type_) for each in unknown.values()))

    def terms(self, root: Instruction) -> list[Value]:
        """The operands of the largest sticky expression on one line that ends in `root`."""
        terms, unvisited = list[Value](), list(root.operands)
        while unvisited:
            value = unvisited.pop()
            is_part = isinstance(value, Instruction) and value.op in _STICKY and _line(value) == _line(root)
            if isinstance(value, Instruction) and is_part and len(terms) + len(unvisited) < _MAX_TERMS:
                unvisited += value.operands
            else:
                terms.append(value)
        return list(dict.fromkeys(terms))

    def of_float(self, builder: Builder, instruction: Instruction) -> Value:
        op, type_ = instruction.op, instruction.type
        operands = instruction.arguments if op == ops.DERIVED else instruction.operands
        if op in _STICKY:
            operands = self.terms(instruction)
        if op.crosses_lanes:
            inherited = self.across_lanes(builder, instruction, self.inherited(builder, [instruction.value], type_))
        else:
            inherited = self.inherited(builder, operands, type_)
        if not _makes_non_finite(instruction):
            return self.result(builder, instruction, inherited, None)
        if op == ops.DERIVED:
            origin = self.context.marked(instruction)._replace(number=len(operands))
        else:
            cause = "arithmetic" if op in _STICKY else "lanes" if op.crosses_lanes else str(op)
            origin = Origin(cause, instruction.site, type_.text, len(operands) * (op not in _STICKY))
        has_payload = op not in _STICKY and not op.crosses_lanes
        own = self.result(
            builder,
            instruction,
            inherited,
            origin,
            operands[:2] if has_payload else [],
            self.may_cancel(instruction, operands),
        )
        return self.absorbed(builder, own, instruction) if instruction in self.absorbers else own

    def may_cancel(self, instruction: Instruction, operands: Sequence[Value]) -> bool:
        """Whether it is worth testing for a NaN from infinities. One that is missed shows at the next operation."""
        if instruction.op == ops.DERIVED:
            return not self.function_name(instruction).startswith(_MONOTONIC)
        unusual = [each for each in operands if not isinstance(each, Constant) or _is_zero_or_non_finite(each)]
        return len(unusual) > 1 or instruction.op == "fsub" or instruction.op == ops.COMBINE

    def result(
        self,
        builder: Builder,
        number: Value,
        inherited: Value,
        origin: Origin | None,
        payload: Iterable[Value] = (),
        may_cancel: bool = True,
    ) -> Value:
        is_bad, own = is_non_finite(builder, number), inherited
        if origin:
            is_growth = origin.cause in _OVERFLOWING or origin.name.rpartition(":")[2] in _GROWING
            tag = self.context.number(origin, OVERFLOW_TAGS if is_growth else DOMAIN_TAGS)
            is_first = builder.compare("eq", inherited, 0)
            own = builder.select(is_first, repeated(number.type, tag), inherited)
            if may_cancel:
                own = self.from_infinities(builder, number, inherited, own, origin)
            if payload:
                floats = (_as_float(builder, each) for each in (number, *payload))
                self.context.note(builder, tag, builder.and_(is_bad, is_first), *floats)
        if number in self.maybe_undefined:
            is_bad = builder.or_(is_bad, taint.are_undefined(builder, inherited))
        return builder.select(is_bad, own, 0)

    def from_infinities(self, builder: Builder, number: Value, inherited: Value, own: Value, origin: Origin) -> Value:
        """These have few tags, so the operations of a line share one."""
        line = origin.site and (origin.site.place.file, origin.site.place.line)
        shared = self.arithmetic_of_lines.setdefault(line, Origin("infinities", origin.site))
        tag = repeated(number.type, self.context.number(shared, FROM_INFINITY_TAGS))
        has_only_infinities = builder.compare("eq", inherited, repeated(number.type, GIVEN_INFINITY))
        return builder.select(
            builder.and_(has_only_infinities, builder.compare_floats("uno", number, number)), tag, own
        )

    def tile_element(self, builder: Builder, element: Instruction) -> Value:
        product = element.aggregate
        assert isinstance(product, Instruction)
        if product not in self.tiles:
            self.tiles[product] = self.tile_inputs(self.additions.after(product), product)
        inherited = self.tiles[product][element.detail[0]]
        return self.result(builder, element, inherited, Origin("arithmetic", product.site, "float"))

    def tile_inputs(self, builder: Builder, product: Instruction) -> list[Value]:
        """An element depends on a row of a, a column of b, and itself in c."""
        elements = product.left_factor + product.right_factor + product.addend
        a0, a1, b0, b1, c0, c1 = (self.inherited(builder, [each], FLOAT) for each in elements)

        def across(own: Value, lane_bits: tuple[int, ...]) -> Value:
            for bit in lane_bits:
                partners = builder.append(ops.LANES, I32, detail=tuple(lane ^ bit for lane in range(self.width)))
                own = highest(builder, own, builder.append(ops.SHUFFLE, I32, own, partners))
            return own

        row = across(highest(builder, a0, a1), (1, 8))
        return [highest(builder, row, across(b, (2, 4, 16)), c) for b, c in ((b0, c0), (b1, c1))]


def _is_zero_or_non_finite(number: Constant) -> bool:
    return not number.bits or is_non_finite(Builder(Block()), number) is TRUE


def _line(instruction: Instruction) -> object:
    site = instruction.site
    return site and (site.place.file, site.place.line, site.callers)


def _as_float(builder: Builder, value: Value) -> Value:
    return builder.cast("fpext" if isinstance(value.type, Float) else "sitofp", value, FLOAT)
