"""Random statements. Each method gives the statements, and the scope that follows them."""

from collections import defaultdict
from collections.abc import Callable

from tests.random_kernels import syntax as s
from tests.random_kernels.expressions import VECTORS, Expressions
from tests.random_kernels.safe import Operand, element, lift, member, moved, test
from tests.random_kernels.scope import Scope, Variable
from tests.random_kernels.setting import SCALARS

Made = tuple[list[s.Statement], Scope]
Kinds = dict[Callable[[Scope], Made], float]
"""The statements that may stand somewhere, with their weights."""
DIGEST = s.Name(s.UINT, "digest")
"""Every function mixes what it computes into this, so that a wrong value shows in the end."""
_DEEPEST = 4
_DEEPEST_LOOPS = 3


def declare(name: s.Name, value: s.Expression | None) -> s.Declare:
    return s.Declare(name.name, name.type, value)


def address_of(place: s.Expression, space: str) -> s.AddressOf:
    return s.AddressOf(s.Pointer(place.type, space), place)


def scalars_in(place: s.Expression) -> list[s.Expression]:
    if isinstance(place.type, s.Scalar):
        return [place]
    part = element if isinstance(place.type, s.Array) else member
    return [scalar for at in range(len(s.parts_of(place.type))) for scalar in scalars_in(part(place, at))]


class Statements(Expressions):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.budget = 0
        self.emphasis: dict[Callable[[Scope], Made], float] = defaultdict(lambda: self.pick(0.3, 1, 1, 3))
        """Each kernel favours a few kinds of statement, so that those meet each other."""
        self.counters: list[s.Name] = []
        self.atomic_operations: dict[s.Expression, str] = {}
        self.barrier = s.Barrier(("threadgroup",))
        self.result = self.group_result = DIGEST
        parts = (*SCALARS, *VECTORS[:3], s.Array(self.pick(*SCALARS), 2))
        self.struct = s.Struct("Record", tuple((name, self.pick(*parts)) for name in "abc"[: self.small(2, 3)]))

    def block(self, scope: Scope, count: int) -> s.Block:
        statements, after = self.sequence(scope, count)
        return (*statements, *self.digest_of(after.variables[len(scope.variables) :], after))

    def sequence(self, scope: Scope, count: int) -> Made:
        statements: list[s.Statement] = []
        for number in range(count):
            if number == 0 or self.budget > 0:
                made, scope = self.statement(scope)
                statements += made
        return statements, scope

    def mix(self, value: s.Expression) -> s.Assign:
        value = self.cast(s.INT, value) if value.type.floating else value
        if value.type.bits == 64:
            value = self.op("%", self.cast(s.ULONG, value), s.Const(s.ULONG, 4294967291))
        return s.Assign(DIGEST, self.op("+", self.op("*", DIGEST, 31), value))

    def observed(self, place: s.Expression) -> list[s.Statement]:
        if isinstance(place.type, s.Scalar):
            return [self.mix(place)]
        copy = self.fresh("v", place.type)
        return [declare(copy, place), *map(self.mix, scalars_in(copy))]

    def digest_of(self, variables: tuple[Variable, ...], scope: Scope) -> list[s.Statement]:
        return [self.mix(self.leaf_of(variable.place, scope)) for variable in variables if variable.place != DIGEST]

    def statement(self, scope: Scope) -> Made:
        self.budget -= 1
        weights = self.kinds(scope)
        [make] = self.random.choices(list(weights), [weight * self.emphasis[kind] for kind, weight in weights.items()])
        return make(scope)

    def kinds(self, scope: Scope) -> Kinds:
        nests = scope.depth < _DEEPEST and self.budget > 0
        loops = nests and scope.loops < _DEEPEST_LOOPS
        effects = bool(scope.outputs)
        exchanges = bool(scope.tiles) and scope.converged and not scope.own_element
        return {
            self.declaration: 4,
            self.assignment: 5,
            self.observation: 7 if scope.lanes and not scope.converged else 2,
            self.store: 4 * effects,
            self.group_store: 0.3 * effects,
            self.tile_store: 10 * bool(scope.own_element),
            self.atomic: 1.5 * effects,
            self.source_pointer: 1.2,
            self.pointer_step: 5 * any(source.writable for source in scope.sources),
            self.chosen_place: 6 if len(scope.tiles) > 1 else 1.5,
            self.call_statement: 6 * bool(self.callable_helpers(scope)),
            self.branch: 5 * nests,
            self.loop: 9 * loops,
            self.pointer_loop: 0.4 * loops,
            self.switch: 1.5 * nests,
            self.guarded_jump: (3 if scope.loops or scope.tiles else 1) * bool(scope.jumps),
            self.exchange: (15 if scope.depth else 3) * exchanges,
            self.reduction: 0.8 * exchanges,
        }

    def counted(self, counter: s.Name, count: Operand, body: s.Block) -> s.Loop:
        step = s.Assign(counter, self.op("+", counter, 1))
        return s.Loop("for", test("<", counter, count), body, declare(counter, lift(0)), step)

    def declaration(self, scope: Scope) -> Made:
        if self.chance(0.15):
            name = self.fresh("u", self.pick(*SCALARS))
            value = self.typed(name.type, scope.uniform(), 2)
            return [declare(name, value)], scope.plus(Variable(name, writable=True, uniform=True))
        if self.chance(0.12):
            value = self.address(scope)
            name = self.known(self.fresh("k", value.type), *self.span(value))
            return [declare(name, value)], scope.plus(Variable(name))
        array = s.Array(self.pick(*SCALARS, VECTORS[0], self.struct), self.small(2, 6))
        scalar = self.pick(*SCALARS, s.BOOL)
        name = self.fresh("v", self.pick(scalar, scalar, scalar, array, self.pick(*VECTORS), self.struct))
        after = scope.plus(Variable(name, writable=True))
        if name.type == array and (array.length > 3 or array.element == self.struct):
            at = self.known(self.fresh("i", s.INT), 0, array.length - 1)
            fill = s.Assign(element(name, at), self.aggregate(array.element, scope.plus(Variable(at)), 1))
            return [declare(name, None), self.counted(at, array.length, (fill,))], after
        return [declare(name, self.aggregate(name.type, scope, 2))], after

    def assign(self, target: s.Expression, scope: Scope) -> s.Assign:
        value = self.scalar(scope, 2)
        if target.type.floating or value.type.floating or target.type == s.BOOL:
            return s.Assign(target, self.storable(target.type, value))
        return s.Assign(target, self.op(self.pick(*"++-^|*"), target, value) if self.chance(0.5) else value)

    def assignment(self, scope: Scope) -> Made:
        variables = [v for v in scope.variables if v.writable and v.place != DIGEST]
        variables = [v for v in variables if scope.converged or not v.uniform]
        if not variables:
            return self.declaration(scope)
        variable = self.pick(*variables)
        within = scope.uniform() if variable.uniform else scope
        if isinstance(variable.place.type, s.Vector | s.Struct) and self.chance(0.5):
            return [s.Assign(variable.place, self.aggregate(variable.place.type, within, 1))], scope
        return [self.assign(self.leaf_of(variable.place, within), within)], scope

    def observation(self, scope: Scope) -> Made:
        return [self.mix(self.lane_function(scope, 1) if scope.lanes else self.scalar(scope, 2))], scope

    def store(self, scope: Scope) -> Made:
        output = self.pick(*scope.outputs)
        type = output.buffer.type.element
        if output.neighbouring and output.slots in (2, 4) and not type.floating and self.chance(0.4):
            vector = s.Vector(type, output.slots)
            target = element(s.Cast(s.Pointer(vector, "device"), output.buffer), self.id)
            return [self.mark("write: vector", s.Assign(target, self.aggregate(vector, scope, 1)))], scope
        if output.slots > 1 and self.chance(0.3):
            source, start = self.pick(*scope.sources).place, self.op("*", self.id, output.slots)
            values = [self.storable(type, element(source, self.op("+", start, at))) for at in range(output.slots)]
            targets = [element(output.buffer, output.index(lift(at))) for at in range(output.slots)]
            return [self.mark("write: several", store) for store in map(s.Assign, targets, values)], scope
        return [self.assign(self.slot(scope, output), scope)], scope

    def group_store(self, scope: Scope) -> Made:
        store = self.mark("write: one thread of a group", self.assign(element(self.group_result, self.group), scope))
        return [s.If(test("==", self.lid, 0), (store,))], scope

    def tile_store(self, scope: Scope) -> Made:
        tile = self.pick(*(tile for tile in scope.tiles if not tile.type.const))
        place = element(tile, scope.own_element)
        if isinstance(place.type, s.Atomic):
            return [self.mix(s.Builtin(place.type.element, "atomic_load", (address_of(place, "threadgroup"),)))], scope
        return [self.assign(place, scope)], scope

    def atomic(self, scope: Scope) -> Made:
        tiles = [tile for tile in scope.tiles if tile in self.atomic_operations]
        array = self.pick(*self.counters, *tiles, *tiles)
        index = self.tile_index(scope) if array in tiles else self.address(scope)
        type = array.type.element.element
        value = self.pick(s.Const(type, 1), self.typed(type, scope, 1), self.typed(type, scope, 1))
        pointer = self.pick(moved(array, index), address_of(element(array, index), array.type.space))
        return [s.Evaluate(s.Builtin(type, self.atomic_operations[array], (pointer, value)))], scope

    def pointer_into(self, type: s.Pointer, scope: Scope) -> s.Expression:
        sources = [source.place for source in scope.sources if source.place.type == type]
        options = [self.pick(source, moved(source, self.address(scope, 1))) for source in sources]
        if len(options) == 1 or self.chance(0.3):
            return self.pick(*options)
        return s.Select(type, self.condition(scope, 0), *self.random.sample(options, 2))

    def source_pointer(self, scope: Scope) -> Made:
        name = self.fresh("p", self.pick(*scope.sources).place.type)
        statements: list[s.Statement] = []
        if self.chance(0.2):
            table = self.fresh("table", s.Array(name.type, 2))
            pointers = self.pointer_into(name.type, scope), self.pointer_into(name.type, scope)
            statements.append(declare(table, s.Construct(table.type, pointers)))
            value = self.mark("pointer: in an array", element(table, self.index_below(scope, 2)))
        else:
            value = self.pointer_into(name.type, scope)
        statements += [declare(name, value), self.mix(element(name))]
        return statements, scope.but(sources=(*scope.sources, Variable(name, writable=True)))

    def pointer_step(self, scope: Scope) -> Made:
        pointer = self.pick(*(source.place for source in scope.sources if source.writable))
        if self.chance(0.25):
            fixed = tuple(source for source in scope.sources if not source.writable)
            value = self.pointer_into(pointer.type, scope.but(sources=fixed))
        else:
            value = moved(pointer, self.pick(1, self.small(2, 32), self.few, self.index_below(scope, 8)))
            if scope.loops:
                self.mark("pointer: advanced in a loop", value)
        return [s.Assign(pointer, value), self.mix(element(pointer, self.pick(None, self.small(0, 3))))], scope

    def pointer_loop(self, scope: Scope) -> Made:
        source = self.pick(*scope.sources).place
        start, end, at = (self.fresh(prefix, source.type) for prefix in ("start", "end", "at"))
        inner = self.loop_scope(scope, uniform=False)
        body = (self.mix(element(at)), *self.block(inner, 1))
        loop = s.Loop("for", test(self.pick("<", "!="), at, end), body, declare(at, start), s.Assign(at, moved(at, 1)))
        first, last = moved(source, self.address(scope, 1)), moved(start, self.index_below(scope, 5))
        return [declare(start, first), declare(end, last), self.mark("pointer: counts a loop", loop)], scope

    def private_place(self, type: s.Scalar, scope: Scope) -> tuple[list[s.Statement], s.Expression, Scope]:
        """A private scalar that may be written, which is declared if there is none."""
        variables = [v.place for v in scope.variables if v.writable and not v.uniform and _is_private(v.place)]
        places = [self.leaf_of(place, scope) for place in variables if place != DIGEST]
        places = [p for p in places if p.type == type and not isinstance(getattr(p, "base", p).type, s.Vector)]
        if places and self.chance(0.7):
            return [], self.pick(*places), scope
        name = self.fresh("v", type)
        return [declare(name, self.typed(type, scope, 1))], name, scope.plus(Variable(name, writable=True))

    def chosen_place(self, scope: Scope) -> Made:
        statements: list[s.Statement] = []
        tiles = [tile for tile in scope.tiles if tile.name in ("tile0", "tile1")]
        if len(tiles) == 2 and not scope.own_element and self.chance(0.5):
            name = self.fresh("t", s.Pointer(tiles[0].type.element, "threadgroup", const=True))
            choice = declare(name, s.Select(tiles[0].type, self.condition(scope, 0), *tiles))
            return [choice, self.mix(element(name, self.tile_index(scope)))], scope.but(tiles=(*scope.tiles, name))
        if len(tiles) == 2 and scope.own_element:
            options = [address_of(element(tile, scope.own_element), "threadgroup") for tile in tiles]
        elif scope.outputs and self.chance(0.45):
            options = [address_of(self.slot(scope, output), "device") for output in scope.outputs[:2]]
        else:
            type, options = self.pick(*SCALARS), []
            for _ in range(2):
                declarations, place, scope = self.private_place(type, scope)
                statements += declarations
                options.append(address_of(place, "thread"))
        name = self.fresh("q", options[0].type)
        statements += [declare(name, s.Select(name.type, self.condition(scope, 0), *options))]
        return [*statements, self.assign(element(name), scope)], scope.plus(Variable(element(name), writable=True))

    def call_statement(self, scope: Scope) -> Made:
        helper, statements, places = self.pick(*self.callable_helpers(scope)), [], []
        for parameter in helper.function.parameters:
            if parameter.reference or getattr(parameter.type, "space", None) == "thread":
                type = parameter.type if parameter.reference else parameter.type.element
                declarations, place, scope = self.private_place(type, scope)
                statements += declarations
                places.append(place)
        name = self.fresh("r", helper.function.result)
        return [*statements, declare(name, self.call(helper, scope, *places))], scope.plus(Variable(name))

    def jump(self, scope: Scope) -> s.Block:
        kind = self.pick(*scope.jumps, *(jump for jump in scope.jumps if jump != "return"))
        return self.leave(scope) if kind == "return" else (s.Jump(kind),)

    def leave(self, scope: Scope) -> s.Block:
        if scope.result:
            return (s.Return(self.storable(scope.result, self.op("^", DIGEST, self.integer(scope, 0)))),)
        return s.Assign(element(self.result, self.id), DIGEST), s.Return()

    def guarded_jump(self, scope: Scope) -> Made:
        uniform = self.chance(0.2) or not scope.inner(uniform=False).jumps
        inner, within = scope.inner(uniform), scope.uniform() if uniform else scope
        jump, condition = self.jump(inner), self.condition(within, 1)
        if isinstance(jump[-1], s.Return) and (uniform or self.chance(0.7)):  # Most threads should go on.
            condition = test("&&", condition, test("==", self.op("%", self.identity(within), 3), self.small(0, 2)))
        before = self.block(inner, 1) if self.chance(0.4) else ()
        return [s.If(condition, before + jump)], scope

    def branch(self, scope: Scope) -> Made:
        uniform = self.chance(0.4 if scope.tiles else 0.2)
        inner = scope.inner(uniform)
        condition = self.condition(scope.uniform() if uniform else scope, 2)
        then = self.block(inner, self.small(1, 3))
        return [s.If(condition, then, self.block(inner, self.small(1, 2)) if self.chance(0.45) else ())], scope

    def switch(self, scope: Scope) -> Made:
        uniform = self.chance(0.25)
        selector = self.below(self.integer(scope.uniform() if uniform else scope, 1), 6)
        inner = scope.inner(uniform)
        others = tuple(jump for jump in inner.jumps if jump != "break")
        inner = inner.but(jumps=("break", *others), uniform_jumps=inner.uniform_jumps + ("break",) * inner.together)
        labels = self.random.sample([0, 1, 2, 3, 4, None], self.small(2, 5))
        cases, falls = [], False
        while labels:
            count = self.pick(1, 1, 1, 2)
            own, labels = tuple(labels[:count]), labels[count:]
            # Whether lanes that enter a case by different ways run together is left open.
            body = self.block(inner.but(lanes=inner.lanes and (uniform or not (falls or len(own) > 1))), 1)
            falls = self.chance(0.35)
            end = () if falls else (s.Jump("continue" if "continue" in others and self.chance(0.2) else "break"),)
            cases.append(s.Case(own, body + end))
        return [s.Switch(selector, tuple(cases))], scope

    def loop_scope(self, scope: Scope, uniform: bool) -> Scope:
        inner, own = scope.inner(uniform), ("break", "continue")
        returns = ("return",) * ("return" in inner.jumps)
        uniform_jumps = ("return",) * ("return" in inner.uniform_jumps) + own * inner.together
        return inner.but(jumps=own + returns, uniform_jumps=uniform_jumps, loops=scope.loops + 1)

    def loop(self, scope: Scope) -> Made:
        uniform = self.chance(0.6 if scope.tiles or scope.sums else 0.35)
        within = scope.uniform() if uniform else scope
        # A loop with a uniform count either has barriers or lets lanes leave one by one.
        inner = self.loop_scope(scope, uniform and self.chance(0.8 if scope.tiles or scope.sums else 0.3))
        count = self.pick(lift(self.small(2, 4)), self.few) if uniform and self.chance(0.7) else None
        count = count or self.op("+", self.below(self.integer(within, 1), self.pick(3, 4)), self.pick(0, 1))
        counter = self.known(self.fresh("i", self.pick(s.INT, s.INT, s.UINT, s.UINT, *s.INTEGERS)), 0, 6)
        variable = Variable(counter, uniform=inner.together)
        kind, count_up = self.pick("for", "for", "for", "while", "do"), s.Assign(counter, self.op("+", counter, 1))
        start, condition, step = lift(0), test("<", counter, count), count_up
        if kind == "for" and self.chance(0.2):
            start, condition, step = count, test(">", counter, 0), s.Assign(counter, self.op("-", counter, 1))
        elif kind == "for" and not uniform and not scope.loops and self.chance(0.35):
            counter = self.known(self.fresh("i", self.pick(s.INT, s.UINT, s.ULONG)), 0, 4 * self.threads)
            start, stride = self.pick((self.id, self.total), (self.lid, self.size))
            limit = self.op("+", self.op("*", stride, self.small(1, 2)), self.few)
            condition, step = test("<", counter, limit), s.Assign(counter, self.op("+", counter, stride))
            self.mark("loop: strided by the grid or the group", step)
            variable = Variable(self.known(counter, 0, 3 * max(self.threads, self.largest_group) + 5))
        elif self.chance(0.25):
            condition = test("&&", condition, self.condition(within.plus(variable), 1))
        before, pointers = self.source_pointer(scope) if self.chance(0.15) else ([], scope)
        body = self.loop_body(inner.plus(variable).but(sources=pointers.sources), steps_pointer=bool(before))
        if kind == "for":
            return [*before, s.Loop(kind, condition, body, declare(counter, start), step)], pointers
        loop = s.Loop(kind, condition, (count_up, *body))
        return [*before, declare(counter, start), loop], pointers.plus(variable)

    def loop_body(self, scope: Scope, steps_pointer: bool) -> s.Block:
        parts = [self.block(scope, self.small(1, 3))]
        if self.chance(0.45):
            parts += [self.guarded_jump(scope)[0], self.observation(scope)[0]]
        if steps_pointer:
            parts.append(self.pointer_step(scope)[0])
        self.random.shuffle(parts)
        return tuple(statement for part in parts for statement in part)

    def exchange(self, scope: Scope) -> Made:
        """Between two barriers, each thread writes an element of the tiles, for all to read afterwards."""
        last = self.op("-", self.size, 1)
        rotated = self.op("%", self.op("+", self.lid, self.pick(1, self.few)), self.size)
        own = self.pick(self.lid, self.lid, self.op("-", last, self.lid), rotated)
        carried = self.fresh("v", self.pick(*SCALARS))
        before = declare(carried, self.typed(carried.type, scope, 2))
        scope = scope.plus(Variable(carried, writable=True))
        inner = scope.but(own_element=own, jumps=(), sums=(), depth=scope.depth + 1)
        place = element(scope.tiles[0], own)
        first = s.Assign(place, self.storable(place.type, carried))
        rest = self.block(inner, self.small(1, 2)) if self.chance(0.6) else ()
        after = self.mix(element(scope.tiles[0], self.tile_index(scope)))
        return [before, self.barrier, first, *rest, self.barrier, after], scope

    def reduction(self, scope: Scope) -> Made:
        tile, start = scope.tiles[0], 1 << max((self.largest_group - 1).bit_length() - 1, 0)
        half = self.known(self.fresh("span", self.pick(s.UINT, s.INT)), 0, start)
        other = self.op("+", self.lid, half)
        own, theirs = element(tile, self.lid), element(tile, other)
        value = self.function("max", own, theirs) if own.type.floating else self.op("+", own, theirs)
        combine = s.If(test("&&", test("<", self.lid, half), test("<", other, self.size)), (s.Assign(own, value),))
        step = s.Assign(half, self.op(*self.pick((">>", half, 1), ("/", half, 2))))
        loop = s.Loop("for", test(">", half, 0), (combine, self.barrier), declare(half, lift(start)), step)
        return [self.barrier, self.mark("loop: tree reduction", loop), self.mix(element(tile, 0))], scope


def _is_private(place: s.Expression) -> bool:
    return isinstance(place, s.Name) or place.base.type.space == "thread"
