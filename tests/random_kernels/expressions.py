"""Random expressions and addresses."""

from typing import NamedTuple

from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import COMPARISONS, promoted
from tests.random_kernels.safe import UNSIGNED, element, fits, lift, member, test
from tests.random_kernels.scope import Output, Scope
from tests.random_kernels.setting import SCALARS, Setting

_LARGEST_INDEX = 4095
_WIDEST_SIMD = 64
VECTORS = (s.Vector(s.INT, 2), s.Vector(s.UINT, 4), s.Vector(s.UCHAR, 4), s.Vector(s.USHORT, 2), s.Vector(s.UINT, 3))


class Helper(NamedTuple):
    """A function, and what calling it takes."""

    function: s.Function
    inherited: tuple[s.Name, ...]
    """The kernel's names, which are its last arguments."""
    pure: bool
    needs_lanes: bool
    needs_convergence: bool


class Expressions(Setting):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.helpers: list[Helper] = []
        self.uses_lanes = self.theme == "sharing" or self.chance(0.5)
        self.lane = self.attribute("lane", "thread_index_in_simdgroup", 0, _WIDEST_SIMD - 1)
        self.quad_lane = self.attribute("quad_lane", "thread_index_in_quadgroup", 0, 3)
        self.width = self.attribute("width", "threads_per_simdgroup", 32, _WIDEST_SIMD)
        self.simdgroup = self.attribute("simdgroup", "simdgroup_index_in_threadgroup", 0, 3)
        self.simdgroups = self.attribute("simdgroups", "simdgroups_per_threadgroup", 1, 4)

    def small(self, low: int = 1, high: int = 9) -> int:
        return self.random.randint(low, high)

    def constant(self, type: s.Scalar) -> s.Const:
        if type.floating:
            return s.Const(type, self.small(-20, 20))
        extreme = self.pick(type.low, type.high, self.small(type.low, type.high), self.small(type.low, type.high))
        return s.Const(type, self.pick(extreme, min(self.small(0, 20), type.high)))

    def uniform_value(self) -> s.Expression:
        return self.pick(self.total, self.bound, self.edge, self.few, self.few, self.group, self.size, *self.tgid)

    def identity(self, scope: Scope) -> s.Expression:
        """A small natural number that tells threads or iterations apart."""
        counters = [v.place for v in scope.variables if v.place in self.spans and self.spans[v.place][0] >= 0]
        if counters and self.chance(0.3):
            return self.pick(*counters)
        if scope.only_uniform:
            return self.uniform_value()
        if self.uses_lanes and self.chance(0.2):
            return self.pick(self.lane, self.lane, self.quad_lane, self.simdgroup, self.simdgroups)
        return self.pick(self.id, self.id, self.id, self.lid, self.gid[0], self.tid[0], self.pick(*self.gid, *self.tid))

    def address(self, scope: Scope, depth: int = 2) -> s.Expression:
        """An index into an input."""
        base = self.address(scope, depth - 1) if depth > 1 and self.chance(0.35) else self.identity(scope)
        if self.chance(0.15):
            base = self.cast(self.pick(s.INT, s.UINT, s.LONG, s.ULONG, s.USHORT, s.SHORT), base)
        op, pick, small, high = self.op, self.pick, self.small, self.span(base)[1]
        factor = pick(2, 2, 3, 4, 4, 5, 8, 16)

        def clamped() -> s.Expression:
            shifted = op("+", self.cast(s.INT, base), pick(-2, -1, 1, 3, self.cast(s.INT, self.skew)))
            return self.function("clamp", self.cast(s.INT, shifted), 0, op("-", self.bound, 1))

        def wrapping() -> s.Expression:
            return op("&", op("+", self.cast(s.UINT, base), self.huge), pick(255, 1023))

        options = {
            "contiguous": lambda: base,
            "constant offset": lambda: op("+", base, small(1, 40)),
            "uniform offset": lambda: op("+", self.uniform_value(), base),
            "sum": lambda: op("+", base, self.identity(scope)),
            "strided": lambda: op("+", op("*", base, factor), small(0, factor - 1)),
            "uniform stride": lambda: op("*", base, self.few),
            "row": lambda: op("+", op("*", self.identity(scope), pick(self.few, self.edge, 8, 17)), base),
            "reversed": lambda: op("-", s.Const(promoted(base.type), high + small(0, 2)), base),
            "clamped": clamped,
            "limited": lambda: self.function("min", base, pick(self.bound, self.edge, small(1, 50))),
            "quotient": lambda: op("/", base, pick(factor, 7, 32)),
            "remainder": lambda: op("%", base, pick(factor, 7, 32)),
            "uniform quotient": lambda: op("/", base, pick(self.few, self.edge)),
            "uniform remainder": lambda: op("%", base, pick(self.few, self.edge, self.bound)),
            "xor": lambda: op("^", base, pick(1, 2, 3, 5, 8, 16, 31, self.few)),
            "and": lambda: op("&", base, pick(1, 3, 7, 15, 31, 63, 0xFFE, 0xFFC, 0xFF0)),
            "or": lambda: op("|", op("<<", base, pick(0, 1, 2)), pick(1, 3, 8)),
            "shift": lambda: op(pick("<<", ">>", ">>"), base, pick(1, 2, 3, 4)),
            "narrowed": lambda: self.cast(s.UCHAR, op("+", base, pick(200, 250, self.bound))),
            "wrapping": wrapping,
            "uniform": lambda: pick(self.uniform_value(), lift(small(0, 20))),
            "gather": lambda: op("&", self.integer(scope, depth - 1), pick(15, 63, 255)),
            "chosen": lambda: self.select(self.condition(scope, 0), base, self.identity(scope)),
        }
        index = base if self.chance(0.15) else self.style("read", options)
        return self.below(index, _LARGEST_INDEX + 1)

    def below(self, value: s.Expression, limit: int) -> s.Expression:
        low, high = self.span(value)
        if low >= 0 and high < limit:
            return value
        if limit & limit - 1 == 0:
            return self.op("&", value, limit - 1)
        return self.op("%", value if low >= 0 else self.cast(s.UINT, value), limit)

    def index_below(self, scope: Scope, limit: int) -> s.Expression:
        if self.chance(0.3):
            return lift(self.random.randrange(limit))
        return self.below(self.identity(scope) if self.chance(0.6) else self.integer(scope, 0), limit)

    def tile_index(self, scope: Scope) -> s.Expression:
        if scope.own_element:
            return scope.own_element
        op, last = self.op, self.op("-", self.size, 1)
        options = {
            "first": lambda: lift(0),
            "last": lambda: last,
            "remainder": lambda: op("%", self.cast(s.UINT, self.address(scope, 1)), self.size),
            "limited": lambda: self.function("min", self.cast(s.UINT, self.address(scope, 1)), last),
        }
        if not scope.only_uniform:
            options["own"] = lambda: self.lid
            options["reversed"] = lambda: op("-", last, self.lid)
            options["rotated"] = lambda: op("%", op("+", self.lid, self.small()), self.size)
            options["halved"] = lambda: op("/", self.lid, self.pick(2, 4, self.few))
        return self.style("tile", options)

    def slot(self, scope: Scope, output: Output) -> s.Expression:
        return element(output.buffer, output.index(self.index_below(scope, output.slots)))

    def leaf_of(self, place: s.Expression, scope: Scope) -> s.Expression:
        """One of the scalars in a variable."""
        while not isinstance(place.type, s.Scalar):
            if isinstance(place.type, s.Array) or (isinstance(place.type, s.Vector) and self.chance(0.3)):
                place = element(place, self.index_below(scope, place.type.length))
            else:
                place = member(place, self.random.randrange(len(s.parts_of(place.type))))
        return place

    def read(self, scope: Scope, depth: int) -> s.Expression:
        tiles = [tile for tile in scope.tiles if isinstance(tile.type.element, s.Scalar)]
        if tiles and self.chance(0.4):
            return element(self.pick(*tiles), self.tile_index(scope))
        if scope.outputs and self.chance(0.1):
            return self.slot(scope, self.pick(*scope.outputs))
        return element(self.pick(*scope.sources).place, self.address(scope, depth))

    def leaf(self, scope: Scope) -> s.Expression:
        if self.chance(min(0.75, 0.3 * len(scope.variables))):
            return self.leaf_of(self.pick(*scope.variables, *scope.variables[-3:]).place, scope)
        return self.identity(scope) if self.chance(0.8) else self.pick(self.skew, self.huge, self.few)

    def integer(self, scope: Scope, depth: int) -> s.Expression:
        value = self.scalar(scope, depth)
        return self.cast(s.INT, value) if value.type.floating or value.type == s.BOOL else value

    def typed(self, type: s.Scalar, scope: Scope, depth: int) -> s.Expression:
        return self.storable(type, self.scalar(scope, depth))

    def scalar(self, scope: Scope, depth: int) -> s.Expression:
        if depth <= 0:
            return self.leaf(scope)
        roll, depth = self.random.random(), depth - 1
        if roll < 0.33:
            return self.read(scope, depth + 1)
        if roll < 0.48 and scope.lanes:
            return self.lane_function(scope, depth)
        if roll < 0.52 and (helpers := [h for h in self.callable_helpers(scope) if h.pure]):
            return self.call(self.pick(*helpers), scope)
        if roll < 0.80:
            return self.arithmetic(scope, depth)
        if roll < 0.87:
            return self.select(self.condition(scope, depth), self.scalar(scope, depth), self.scalar(scope, depth))
        if roll < 0.92:
            return self.cast(self.pick(*SCALARS), self.scalar(scope, depth))
        return self.library_function(scope, depth)

    def arithmetic(self, scope: Scope, depth: int) -> s.Expression:
        left = self.scalar(scope, depth)
        if left.type.floating:
            return self.op(self.pick("+", "-", "*"), left, self.cast(left.type, self.scalar(scope, depth)))
        symbol = self.pick("+", "+", "-", "-", "*", "*", "^", "^", "&", "|", "<<", ">>", "/", "%", "~")
        if symbol == "~":
            type = promoted(left.type)
            return s.Unary(type, "-" if self.span(left)[0] > type.low or not type.signed else "~", left)
        if symbol in ("<<", ">>", "/", "%") and self.chance(0.6):
            return self.op(symbol, left, self.pick(self.small(1, 13), self.few))
        right = self.constant(self.pick(*s.INTEGERS)) if self.chance(0.25) else self.integer(scope, depth)
        if symbol in "/%" and self.chance(0.3) and not (isinstance(right, s.Const) or s.calls_lane_functions(right)):
            # Lanes that are switched off hold a divisor of zero.
            quotient = s.Binary(self.op("|", left, right).type, symbol, left, right)
            return self.select(
                test(">", right, 0), self.known(quotient, quotient.type.low, quotient.type.high), self.small()
            )
        return self.op(symbol, left, right)

    def library_function(self, scope: Scope, depth: int) -> s.Expression:
        value = self.scalar(scope, depth)
        value = self.cast(s.INT, value) if value.type == s.BOOL else value
        name = self.pick("min", "max", "select", *(() if value.type.floating else ("popcount", "clz", "mulhi")))
        if name in ("popcount", "clz"):
            return self.function(name, value)
        other = self.storable(value.type, self.scalar(scope, depth))
        if name == "select":
            return s.Builtin(value.type, name, (self.storable(value.type, value), other, self.condition(scope, 0)))
        return self.function(name, value, other)

    def condition(self, scope: Scope, depth: int) -> s.Expression:
        roll, symbol = self.random.random(), self.pick(*COMPARISONS)
        if depth > 0 and roll < 0.25:
            both = test(self.pick("&&", "||"), self.condition(scope, depth - 1), self.condition(scope, depth - 1))
            return s.Unary(s.BOOL, "!", both) if self.chance(0.2) else both
        if depth > 0 and scope.lanes and roll < 0.35:
            name = self.pick("simd_any", "simd_all", "quad_any", "quad_all")
            return s.Builtin(s.BOOL, name, (self.condition(scope, 0),))
        if roll < 0.62:
            return self.bound_test(scope)
        value = self.scalar(scope, min(depth, 1))
        if value.type.floating:
            return test(symbol, value, self.constant(value.type))
        if roll < 0.88:
            return test(self.pick("==", "!=", "!="), self.op(self.pick("&", "&", "%"), value, self.small(2, 6)), 0)
        return test(symbol, value, self.integer(scope, 0))

    def bound_test(self, scope: Scope) -> s.Expression:
        identity = self.identity(scope)
        high = self.span(identity)[1]
        near = self.bound if high >= self.span(self.bound)[0] else self.edge if high > 6 else self.few
        limit = self.pick(near, near, self.small(0, high))
        op, cast = self.op, self.cast
        options = {
            "plain": lambda: [identity, limit],
            "signed": lambda: [cast(s.INT, identity), cast(s.INT, limit)],
            "unsigned": lambda: [cast(s.UINT, identity), cast(s.UINT, limit)],
            "shifted": lambda: [op("+", cast(self.pick(s.INT, s.UINT, s.LONG), identity), self.skew), limit],
            "negative": lambda: [op("-", self.small(), cast(s.INT, identity)), self.skew],
            "scaled": lambda: [op("+", op("*", identity, self.pick(2, 3, 4)), self.small(0, 3)), limit],
            "wrapping": lambda: [cast(self.pick(s.INT, s.UINT, s.CHAR), op("+", identity, self.huge)), limit],
        }
        name = self.pick(*options)
        operands = self.random.sample(options[name](), 2)
        return self.mark(f"bound: {name}", test(self.pick("<", "<=", ">", ">=", *COMPARISONS), *operands))

    def lane_function(self, scope: Scope, depth: int) -> s.Expression:
        family = self.pick("simd", "simd", "quad")
        lane, width = (self.lane, self.width) if family == "simd" else (self.quad_lane, lift(4))
        name = self.pick(
            *("sum", "sum", "min", "max", "and", "or", "xor", "prefix_inclusive_sum", "prefix_exclusive_sum"),
            *("ballot", "broadcast_first", "broadcast", "shuffle", "shuffle", "shuffle_xor", "shuffle_down"),
            *("shuffle_up", "shuffle_rotate_down"),
        )

        def builtin(type: s.Scalar, name: str, *arguments: s.Expression) -> s.Builtin:
            return s.Builtin(type, f"{family}_{name}", arguments)

        votes = s.ULONG if family == "simd" else s.USHORT
        if name == "ballot":
            return builtin(votes, name, self.condition(scope, 0))
        value = self.scalar(scope, depth)
        if value.type.bits in (1, 64) or (value.type.floating and name in ("and", "or", "xor")):
            value = self.cast(self.pick(s.INT, s.UINT), value)
        value = self.storable(value.type, value)
        if name.endswith("sum"):
            value = self.cast(s.FLOAT, value) if value.type.floating else value
            largest = max(map(abs, self.span(value))) * _WIDEST_SIMD
            if fits((-largest, largest), value.type):
                return self.known(builtin(value.type, name, value), -largest, largest)
            value = self.cast(UNSIGNED[value.type.bits], value)
        if name == "broadcast":
            return builtin(value.type, name, value, self.cast(s.USHORT, builtin(lane.type, "max", lane)))
        if name == "shuffle":
            wanted = self.op("&", self.cast(s.UINT, self.address(scope, 1)), self.op("-", width, 1))
            active = self.op("&", self.op(">>", builtin(votes, "active_threads_mask"), wanted), 1)
            return builtin(value.type, name, value, self.cast(s.USHORT, self.select(active, wanted, lane)))
        if name.startswith("shuffle"):
            distance = self.pick(1, 2, 3) if family == "quad" else self.pick(1, 2, 5, 8, 16, 31, self.few)
            whole = test("==", builtin(s.UINT, "sum", s.Const(s.UINT, 1)), width)
            return self.select(whole, builtin(value.type, name, value, self.cast(s.USHORT, distance)), self.small())
        return builtin(value.type, name, value)

    def aggregate(self, type: s.Type, scope: Scope, depth: int) -> s.Expression:
        """A value of any type but a pointer."""
        if isinstance(type, s.Scalar):
            return self.constant(type) if self.chance(0.3) else self.typed(type, scope, depth)
        same = [variable.place for variable in scope.variables if variable.place.type == type]
        if same and not isinstance(type, s.Array) and self.chance(0.5):
            other = self.aggregate(type, scope, 0)
            if isinstance(type, s.Struct) or self.chance(0.3):
                return s.Select(type, self.condition(scope, 0), self.pick(*same), other)
            if self.chance(0.3):
                return s.Builtin(type, self.pick("min", "max"), (self.pick(*same), other))
            return s.Binary(type, self.pick(*"^&|", *("" if type.element.signed else "++-*")), self.pick(*same), other)
        inputs = [source.place for source in scope.sources if not source.writable]
        if isinstance(type, s.Vector) and type.length != 3 and self.chance(0.5):
            pointer = self.pick(*inputs)
            if not (pointer.type.element.floating or type.element.floating):
                stored = s.Vector(pointer.type.element, type.length)
                vectors = s.Cast(s.Pointer(stored, pointer.type.space, pointer.type.const), pointer)
                vector = self.mark("read: vector", element(vectors, self.address(scope)))
                return vector if stored == type else s.Cast(type, vector)
        return s.Construct(type, tuple(self.aggregate(part, scope, 0) for part in s.parts_of(type)))

    def callable_helpers(self, scope: Scope) -> list[Helper]:
        return [
            helper
            for helper in self.helpers
            if not scope.only_uniform
            and (scope.lanes or not helper.needs_lanes)
            and (scope.converged or not helper.needs_convergence)
            and (helper.pure or (scope.outputs and not scope.own_element))
        ]

    def call(self, helper: Helper, scope: Scope, *places: s.Expression) -> s.Call:
        """`places` are what its references and pointers to private variables stand for."""
        function, arguments, remaining = helper.function, [], list(places)
        for parameter in function.parameters[: len(function.parameters) - len(helper.inherited)]:
            if parameter.name == "levels":
                arguments.append(self.cast(s.INT, self.index_below(scope, 4)))
            elif parameter.reference:
                arguments.append(remaining.pop(0))
            elif isinstance(parameter.type, s.Pointer):
                arguments.append(s.AddressOf(parameter.type, remaining.pop(0)))
            else:
                arguments.append(self.aggregate(parameter.type, scope, 0))
        return s.Call(function.result, function.name, (*arguments, *helper.inherited))
