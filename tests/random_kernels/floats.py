"""Random statements on real floats, which round, overflow and underflow.

The oracle may not know their values, so they steer nothing but each other, and go to buffers of their own. Nothing
shows the sign or the payload of a NaN that was computed.
"""

from functools import cache

from tests.random_kernels import rounding
from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import COMPARISONS
from tests.random_kernels.safe import UNSIGNED, element, member, test
from tests.random_kernels.scope import Scope
from tests.random_kernels.statements import Kinds, Made, Statements, declare

REALS = (s.REAL_FLOAT, s.REAL_FLOAT, s.REAL_FLOAT, s.REAL_HALF, s.REAL_HALF, s.REAL_BFLOAT)
_EXACT = {"fma": 3, "fmin": 2, "fmax": 2} | dict.fromkeys(
    ("precise::sqrt", "fabs", "floor", "ceil", "trunc", "rint", "round"), 1
)
_INEXACT = {"mix": 3, "clamp": 3, "smoothstep": 3, "pow": 2, "fmod": 2, "fdim": 2, "step": 2} | dict.fromkeys(
    ("sqrt", "rsqrt", "exp", "exp2", "log", "sin", "cos", "tanh", "fract", "sign", "precise::exp", "precise::rsqrt"), 1
)
"""Functions, with how many arguments they take."""


def shaped(scalar: s.Scalar, like: s.Type) -> s.Type:
    return s.Vector(scalar, like.length) if isinstance(like, s.Vector) else scalar


class Floats(Statements):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.contraction = self.pick("off", "off", "on", "fast", None) if self.theme in ("floats", "edges") else None
        self.real_buffer = cache(self._real_buffer)
        self.kept = 0
        """How many elements each thread has in the outputs."""

    def kinds(self, scope: Scope) -> Kinds:
        if not scope.reals:
            return super().kinds(scope)
        weight = 3 if self.theme == "floats" else 0.5
        return super().kinds(scope) | {
            self.real_assignment: 10 * weight,
            self.shared_product: 10 * weight,
            self.real_branch: 3 * weight,
            self.real_result: 8 * weight,
            self.real_as_integer: 8 * weight,
        }

    def _real_buffer(self, name: str, type: s.Scalar) -> s.Name:
        return self.buffer(f"{name}_{type.name}", s.Pointer(type, "device", const=name == "given"))

    def declare_reals(self, scope: Scope) -> Made:
        """All their buffers are made now, while there is room."""
        for type in dict.fromkeys(REALS):
            self.real_buffer("given", type), self.real_buffer("kept", type)
        self.real_buffer("kept", s.ULONG)
        first, second = (
            self.pick(each, each, s.Vector(each, self.small(2, 4))) for each in self.random.sample(REALS, 2)
        )
        names = tuple(self.fresh("x", type) for type in (first, first, first, second)[: self.small(3, 4)])
        return [declare(name, self.loaded(name.type, scope)) for name in names], scope.but(reals=names)

    def keep(self, value: s.Expression) -> list[s.Statement]:
        if isinstance(value.type, s.Vector):
            return [statement for at in range(value.type.length) for statement in self.keep(member(value, at))]
        buffer = self.real_buffer("kept", value.type if isinstance(value.type, s.Real) else s.ULONG)
        self.kept += 1
        return [s.Assign(element(buffer, self.op("+", self.id, (self.kept - 1) * self.threads)), value)]

    def named_and_kept(self, value: s.Expression) -> list[s.Statement]:
        name = self.fresh("x", value.type)
        return [declare(name, value), *self.keep(name)]

    def loaded(self, type: s.Type, scope: Scope) -> s.Expression:
        buffer = self.real_buffer("given", s.innermost(type))
        if isinstance(type, s.Vector):
            buffer = s.Cast(s.Pointer(s.Vector(type.element, type.length, type.length == 3), "device", True), buffer)
        place = element(buffer, self.op("+", self.pick(self.id, self.id, self.address(scope, 1)), self.small(0, 300)))
        return place if place.type == type else s.Cast(type, place)

    def real_constant(self, type: s.Type) -> s.Expression:
        if isinstance(type, s.Vector):
            return s.Construct(type, tuple(self.real_constant(type.element) for _ in range(type.length)))
        ordinary = rounding.nearest(type, self.random.uniform(-3, 3))
        return s.Const(type, self.pick(ordinary, self.pick(*rounding.edges(type))))

    def real_leaf(self, type: s.Type, scope: Scope) -> s.Expression:
        if self.chance(0.2):
            return self.real_constant(type)
        if scope.sources and self.chance(0.2):
            return self.loaded(type, scope)
        name = self.pick(*scope.reals, *(name for name in scope.reals[-4:] * 3 if name.type == type))
        if shaped(s.BOOL, name.type) != shaped(s.BOOL, type):
            name = self.leaf_of(name, scope.but(variables=())) if scope.sources else _first(name)
            if isinstance(type, s.Vector):
                return s.Construct(type, (_as(type.element, name),) * type.length)
        return _as(type, name)

    def real(self, type: s.Type, scope: Scope, depth: int) -> s.Expression:
        """Without sources in the scope it reads no memory, and so may stand where the oracle cannot follow."""
        if depth <= 0:
            return self.real_leaf(type, scope)
        scalar = s.innermost(type)

        def operand(type: s.Type = type) -> s.Expression:
            return self.real(type, scope, self.pick(0, depth - 1))

        def product() -> s.Expression:
            return s.Binary(type, "*", operand(), operand(self.pick(type, type, scalar)))

        def function(functions: dict[str, int]) -> s.Expression:
            name = self.pick(*(name for name in functions if scalar == s.REAL_FLOAT or "::" not in name))
            return _settled(s.Builtin(type, name, tuple(operand() for _ in range(functions[name]))))

        def chosen() -> s.Expression:
            if isinstance(type, s.Vector) and scalar != s.REAL_BFLOAT:
                mask = s.Binary(shaped(s.BOOL, type), self.pick(*COMPARISONS), operand(), operand())
                return s.Builtin(type, "select", (operand(), operand(), mask))
            inner = scope.but(sources=(), lanes=False)
            return s.Select(type, self.real_test(scope), self.real(type, inner, depth - 1), self.real(type, inner, 0))

        options = {
            "sum": lambda: s.Binary(type, self.pick(*"+-"), operand(), operand()),
            "product": product,
            "product in a sum": lambda: s.Binary(
                type, self.pick(*"+-"), *self.random.sample([product(), operand()], 2)
            ),
            "two products in a sum": lambda: s.Binary(type, self.pick(*"+-"), product(), product()),
            "negated product": lambda: s.Binary(type, "+", s.Unary(type, "-", product()), operand()),
            "quotient": lambda: s.Binary(type, "/", operand(), operand()),
            "converted": lambda: _as(type, operand(shaped(self.pick(*REALS), type))),
            "chosen": chosen,
            "through a call": lambda: self.through_a_call(s.Binary(type, self.pick(*"**+-"), product(), operand())),
        }
        if scope.sources and type == scalar:
            options["from an integer"] = lambda: s.Cast(type, self.integer(scope, 1))
        if scalar != s.REAL_BFLOAT:  # It has operators, and no functions.
            options["exact function"] = lambda: function(_EXACT)
            if scope.sources:
                options["sign copied"] = lambda: s.Builtin(type, "copysign", (operand(), self.loaded(type, scope)))
        if scalar != s.REAL_BFLOAT and self.contraction != "off":
            options["library function"] = lambda: function(_INEXACT)
            if type == scalar:
                vector = s.Vector(scalar, self.small(2, 4))
                options["dot"] = lambda: s.Builtin(
                    type, self.pick("dot", "distance"), (operand(vector), operand(vector))
                )
            if scope.lanes:
                name = self.pick("simd_sum", "simd_max", "quad_sum", "simd_prefix_inclusive_sum")
                options["across lanes"] = lambda: _settled(s.Builtin(type, name, (product(),)))
        return self.style("real", options)

    def through_a_call(self, operation: s.Binary) -> s.Call:
        names = s.Name(operation.type, "left"), s.Name(operation.type, "right")
        body = (s.Return(s.Binary(operation.type, operation.operator, *names)),)
        return self.new_function(names, body, operation.left, operation.right)

    def real_test(self, scope: Scope) -> s.Expression:
        type = s.innermost(self.pick(*scope.reals).type)
        value, unsigned = self.real(type, scope, self.pick(0, 0, 1)), UNSIGNED[type.bits]
        bits = s.Builtin(unsigned, "as_type", (value,))

        def masked(mask: int, symbol: str, limit: int) -> s.Expression:
            return test(symbol, self.op("&", bits, s.Const(unsigned, mask)), s.Const(unsigned, limit))

        options = {
            "compared": lambda: test(self.pick(*COMPARISONS), value, self.real(type, scope, 0)),
            "compared with zero": lambda: test(self.pick(*COMPARISONS), value, s.Const(type, 0)),
            "bits of zero": lambda: masked(
                self.pick(*[type.sign - 1] * 3, type.high, type.infinity), self.pick("==", "!="), 0
            ),
            "bits of a class": lambda: masked(
                type.sign - 1, self.pick(*COMPARISONS), self.pick(type.infinity, 1 << type.fraction_bits)
            ),
        }
        if type != s.REAL_BFLOAT:
            name = self.pick("isnan", "isinf", "isfinite", "isnormal")
            options["classified"] = lambda: s.Builtin(s.BOOL, name, (value,))
        return self.style("real test", options)

    def real_update(self, scope: Scope) -> s.Assign:
        target = self.pick(*scope.reals)
        value = self.real(target.type, scope, 2)
        return s.Assign(target, s.Binary(target.type, self.pick(*"++-*"), target, value) if self.chance(0.4) else value)

    def real_assignment(self, scope: Scope) -> Made:
        update = self.real_update(scope)
        return [update, *self.keep(update.target)] if self.chance(0.5) else [update], scope

    def shared_product(self, scope: Scope) -> Made:
        """A product with a name, and one or several uses. Whether it is fused must not depend on what is optimised."""
        target = self.pick(*scope.reals)
        type, name = target.type, self.fresh("product", target.type)
        statements = [declare(name, s.Binary(type, "*", self.real(type, scope, 0), self.real(type, scope, 0)))]
        for _ in range(self.pick(1, 1, 2, 3)):
            total = s.Binary(type, self.pick(*"+-"), *self.random.sample([name, self.real(type, scope, 0)], 2))
            use = self.pick((s.Assign(target, total),), tuple(self.named_and_kept(self.pick(total, total, name))))
            at = self.known(self.fresh("i", s.INT), 0, 4)
            options = {
                "at once": lambda use=use: use,
                "in a branch": lambda use=use: (s.If(self.condition(scope, 0), use),),
                "in a loop": lambda use=use, at=at: (self.counted(at, self.pick(2, self.few), use),),
            }
            style = self.pick(*options, "at once")
            statements += [self.mark(f"product: used {style}", each) for each in options[style]()]
        return statements, scope.but(reals=(*scope.reals, name)) if self.chance(0.4) else scope

    def real_branch(self, scope: Scope) -> Made:
        inner = scope.but(sources=(), lanes=False)
        sides = [(self.real_update(inner),) for _ in range(self.small(1, 2))]
        return [self.mark("real: steers a branch", s.If(self.real_test(scope), *sides))], scope

    def real_result(self, scope: Scope) -> Made:
        return self.named_and_kept(self.real(self.pick(*scope.reals).type, scope, 2)), scope

    def real_as_integer(self, scope: Scope) -> Made:
        type = self.pick(*scope.reals).type
        scalar = s.innermost(type)
        options = {
            "converted": lambda: s.Cast(shaped(self.pick(*s.INTEGERS, s.BOOL), type), self.real(type, scope, 1)),
            "bits": lambda: s.Builtin(UNSIGNED[scalar.bits], "as_type", (self.loaded(scalar, scope),)),
            "tested": lambda: self.real_test(scope),
        }
        names = self.pick(*options), "tested"
        values = [self.mark(f"real to integer: {name}", options[name]()) for name in names]
        return [statement for value in values for statement in self.named_and_kept(value)], scope


def _as(type: s.Type, value: s.Expression) -> s.Expression:
    return value if value.type == type else s.Cast(type, value)


def _settled(call: s.Builtin) -> s.Expression:
    """Even the modes may differ on which of two zeros is the lesser. Adding zero drops the sign."""
    chooses = call.name in ("fmin", "fmax", "clamp", "simd_max")
    return s.Binary(call.type, "+", call, s.Const(s.innermost(call.type), 0)) if chooses else call


def _first(value: s.Expression) -> s.Expression:
    return member(value, 0) if isinstance(value.type, s.Vector) else value
