"""Random statements that see one thing in two ways: pointers as integers, buffers that overlap, and unions.

No result depends on where a buffer lies.
"""

from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import COMPARISONS
from tests.random_kernels.layout import layout_of
from tests.random_kernels.safe import element, moved, test
from tests.random_kernels.scope import Scope
from tests.random_kernels.statements import Kinds, Made, Statements, address_of, declare, scalars_in


class Addresses(Statements):
    def kinds(self, scope: Scope) -> Kinds:
        weight = {"addresses": 20, "sharing": 3}.get(self.theme, 0.25) * bool(scope.outputs)
        with_buffers = weight * self.has_room_for(8 if scope.result else 2)
        return super().kinds(scope) | {
            self.address_test: weight,
            self.round_trip: with_buffers * (not scope.result),
            self.wide_data: with_buffers,
            self.overlap: with_buffers,
            self.union: with_buffers,
        }

    def own_array(self, prefix: str, type: s.Type, const: bool = False, **options: object) -> s.Name:
        return self.buffer(self.fresh(prefix, type).name, s.Pointer(type, "device", const), **options)

    def relation(self, one: s.Expression, other: s.Expression) -> s.Statement:
        """Observes how two pointers into the same memory lie."""
        first, second = s.Cast(s.ULONG, one), s.Cast(s.ULONG, other)
        options = {
            "distance": lambda: s.Binary(s.ULONG, "-", first, second),
            "compared as integers": lambda: test(self.pick(*COMPARISONS), first, second),
            "compared as pointers": lambda: test(self.pick(*COMPARISONS), one, other),
        }
        return self.mix(self.style("address", options))

    def address_test(self, scope: Scope) -> Made:
        source = self.pick(*scope.sources).place
        one, other = (moved(source, self.address(scope, 1)) for _ in range(2))
        if self.chance(0.5):
            return [self.relation(one, other)], scope
        size = layout_of(source.type.element).size
        rest = self.op(*self.pick(("%", s.Cast(s.ULONG, one), size), ("&", s.Cast(s.ULONG, one), size - 1)))
        aligned = s.If(test("==", rest, 0), self.block(scope.inner(uniform=False), 1))
        return [self.mark("address: alignment tested", aligned)], scope

    def round_trip(self, scope: Scope) -> Made:
        """A pointer becomes an integer, travels, and is a pointer again."""
        writes = self.chance(0.4)
        if writes:
            pointer, step = address_of(self.slot(scope, self.pick(*scope.outputs)), "device"), 0
        else:
            pointer, step = self.pointer_into(self.pick(*scope.sources).place.type, scope), self.index_below(scope, 8)
        number, data, statements = self.fresh("address", s.ULONG), self.wide_value(scope), []

        def in_an_array() -> s.Expression:
            table, at = self.fresh("table", s.Array(s.ULONG, 2)), self.index_below(scope, 2)
            statements.extend(
                [declare(table, s.Construct(table.type, (data, data))), s.Assign(element(table, at), number)]
            )
            chosen = self.fresh("address", s.ULONG)  # The index may depend on the digest, which is about to change.
            statements.extend([declare(chosen, element(table, at)), self.mix(element(table, self.op("^", at, 1)))])
            return chosen

        def through_memory() -> s.Expression:
            cell, loaded = element(self.own_array("cells", s.ULONG), self.id), self.fresh("address", s.ULONG)
            statements.extend([s.Assign(cell, number), declare(loaded, cell), s.Assign(cell, data)])
            return loaded

        def through_a_call() -> s.Expression:
            return self.new_function((number,), (s.Return(number),), number)

        options = {
            "moved": lambda: self.op("+", number, self.op("*", step, layout_of(pointer.type.element).size)),
            "tagged": lambda: self.op("^", self.op("^", number, self.few), self.few),
            "in an array": in_an_array,
            "through memory": through_memory,
            "through a call": through_a_call,
        }
        again = self.fresh("p", pointer.type)
        back = declare(again, s.Cast(pointer.type, self.style("round trip", options)))
        use = self.assign(element(again), scope) if writes else self.mix(element(again))
        return [declare(number, s.Cast(s.ULONG, pointer)), *statements, back, use], scope

    def wide_value(self, scope: Scope) -> s.Expression:
        """Data that looks like one of metalloid's addresses, or like one of the host's."""
        op, number = self.op, self.cast(s.ULONG, self.identity(scope))
        options = {
            "a bit": lambda: op("<<", s.Const(s.ULONG, 1), op("+", number, 38)),
            "near a multiple of 2^40": lambda: op("+", op("<<", op("%", number, 12), 40), self.small(0, 16)),
            "near a host address": lambda: op("+", op("<<", op("%", number, 8), 32), s.Const(s.ULONG, s.HOST_ADDRESS)),
        }
        return self.style("wide", options)

    def wide_data(self, scope: Scope) -> Made:
        type = self.pick(s.ULONG, s.ULONG, s.LONG)
        place = element(self.own_array("wide", type), self.id)
        loaded = element(self.own_array("from", type, const=True), self.address(scope, 1))
        return [self.mix(place), s.Assign(place, self.pick(loaded, self.wide_value(scope)))], scope

    def overlap(self, scope: Scope) -> Made:
        """Each thread has a few elements, which it reaches through two buffers."""
        type, offset, count = self.pick(*s.INTEGERS), self.small(0, 3), self.small(2, 5)
        whole = self.own_array("whole", type)
        part = self.own_array("part", type, const=self.chance(0.4), within=(whole.name, offset))
        rows = [moved(buffer, self.op("*", self.id, count + offset)) for buffer in (whole, part)]
        writable = [row for row in rows if not row.type.const]
        statements = [self.relation(*self.random.sample(rows, 2))]
        for _ in range(self.small(1, 3)):
            target, read = (element(self.pick(*each), self.index_below(scope, count)) for each in (writable, rows))
            statements += [self.mix(read), self.assign(target, scope), self.mix(read)]
        at, target = self.known(self.fresh("i", s.INT), 0, count - 1), self.pick(*writable)
        copy = s.Assign(element(target, at), element(rows[target == rows[0]], at))
        return [*statements, self.mark("address: overlapping buffers", self.counted(at, count, (copy,)))], scope

    def union(self, scope: Scope) -> Made:
        """It is written as one member, in part as another, and read as a third."""
        bits = self.pick(32, 32, 64, 128)
        shapes = [(scalar, bits // scalar.bits) for scalar in s.INTEGERS if scalar.bits <= bits]
        types = [
            scalar
            if count == 1
            else s.Vector(scalar, count)
            if count <= 4 and self.chance(0.5)
            else s.Array(scalar, count)
            for scalar, count in self.random.sample(shapes, 3)
        ]
        type = s.Union(self.fresh("Either", s.UINT).name, tuple(zip("abc", types, strict=True)), bits // 8)
        name, is_private = self.fresh("v", type), self.chance(0.6)
        place = name if is_private else element(self.own_array("unions", type), self.id)
        first, second, third = (s.Member(each, place, at) for at, each in enumerate(types))
        statements = [declare(name, None), *(self.assign_anew(each, scope) for each in scalars_in(first))] * is_private
        statements += [self.assign(self.leaf_of(second, scope), scope), self.mix(self.leaf_of(third, scope))]
        self.mark(f"union: {'private' if is_private else 'in a buffer'}", statements[-1])
        return statements, scope

    def assign_anew(self, place: s.Expression, scope: Scope) -> s.Assign:
        return s.Assign(place, self.typed(place.type, scope, 0))
