"""Random statements in which threads share memory with no threadgroup barrier between them."""

from tests.random_kernels import syntax as s
from tests.random_kernels.floats import Floats
from tests.random_kernels.safe import element, moved, test
from tests.random_kernels.scope import Scope
from tests.random_kernels.setting import SCALARS
from tests.random_kernels.statements import DIGEST, Kinds, Made, declare

_REACH = 3
"""How far beyond its own element a lane goes."""
_MOST_SIMDGROUPS = 4
_MOST_TILES = 8


class Sharing(Floats):
    def kinds(self, scope: Scope) -> Kinds:
        fits = scope.lanes and bool(scope.outputs) and len(self.tiles) < _MOST_TILES and self.has_room_for(8)
        focused = self.theme == "sharing"
        return super().kinds(scope) | {
            self.neighbours: (40 if focused else 1) * (fits and scope.together),
            self.race: 15 * (fits and focused and scope.converged and not scope.own_element),
        }

    def cleared_tile(self, type: s.Scalar, length: int, racy: bool = False) -> s.Name:
        tile, at = self.tile(self.fresh("shared", type).name, type, length, racy), self.fresh("i", s.UINT)
        clear, step = s.Assign(element(tile, at), s.Const(type, 0)), s.Assign(at, self.op("+", at, self.size))
        self.prologue += [s.Loop("for", test("<", at, length), (clear,), declare(at, self.lid), step), self.barrier]
        return tile

    def ordering(self) -> s.Statement:
        """Any SIMD-group function orders the accesses of its lanes, even if its result is plain or is not used."""
        value = self.pick(DIGEST, DIGEST, self.cast(s.UINT, self.lane), self.cast(s.UINT, self.few))
        name = self.pick("sum", "max", "xor", "prefix_exclusive_sum", "broadcast_first")
        options = {
            "a reduction": lambda: s.Builtin(s.UINT, f"simd_{name}", (value,)),
            "a shuffle": lambda: s.Builtin(s.UINT, "simd_shuffle", (value, self.cast(s.USHORT, self.lane))),
            "a vote": lambda: s.Builtin(s.BOOL, self.pick("simd_any", "simd_all"), (test(">", value, 2),)),
        }
        call = self.style("ordered by", options)
        return self.mix(call) if self.chance(0.8) else s.Evaluate(call)

    def neighbours(self, scope: Scope) -> Made:
        """Lanes write and read the elements next to their own, and one that belongs to the whole SIMD-group."""
        op, type = self.op, self.pick(*SCALARS)
        length = self.largest_group + _MOST_SIMDGROUPS * _REACH
        if self.chance(0.35):
            buffer = self.buffer(self.fresh("shared", type).name, s.Pointer(type, "device"))
            memory = self.mark("ordered: device memory", moved(buffer, op("*", self.group, length)))
        else:
            memory = self.cleared_tile(type, length)
        first, mine = self.fresh("first", memory.type), self.fresh("mine", memory.type)
        start = op("*", self.simdgroup, op("+", self.width, _REACH))
        statements = [declare(first, moved(memory, start)), declare(mine, moved(first, self.lane))]
        for _ in range(self.small(3, 5)):
            own, value = element(mine, self.small(0, self.pick(1, _REACH))), self.typed(type, scope.but(lanes=False), 0)
            by_one = s.If(test("==", self.lane, self.small(0, 2)), (s.Assign(element(first), value),))
            accesses = s.Assign(own, value), s.Assign(own, value), self.mix(own), by_one, self.mix(element(first))
            statements += [self.pick(*accesses), self.ordering()]
        return [*statements, self.mix(element(mine, self.small(0, 1))), self.ordering()], scope

    def race(self, scope: Scope) -> Made:
        """SIMD-groups reuse the memory of a reduction too soon. Only the modes can tell each other what that gives."""
        type = s.REAL_FLOAT
        tile, value = self.cleared_tile(type, _MOST_SIMDGROUPS, racy=True), self.fresh("x", type)
        own, last = element(tile, self.simdgroup), self.op("-", self.simdgroups, 1)

        def reduced(operand: s.Expression) -> s.Statement:
            return s.Assign(value, s.Builtin(type, self.pick("simd_sum", "simd_max"), (operand,)))

        def plus(other: s.Expression) -> s.Expression:
            return s.Binary(type, "+", value, other)

        statements: list[s.Statement] = [declare(value, s.Cast(type, self.id))]
        for _ in range(self.small(2, 3)):
            index = self.pick(self.op("%", self.lane, _MOST_SIMDGROUPS), self.op("&", self.lane, 1), 0, last)
            statements += [
                reduced(plus(s.Cast(type, self.lid))),
                s.If(test("==", self.lane, 0), (s.Assign(own, value),)),
            ]
            statements += [self.barrier if self.chance(0.7) else self.ordering(), reduced(plus(element(tile, index)))]
        self.mark("race: between SIMD-groups", statements[-1])
        return [*statements, *self.keep(value), self.barrier], scope
