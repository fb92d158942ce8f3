"""Random operations on values at the edges of their types, which a compiler can see and so may fold."""

from tests.random_kernels import rounding
from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import promoted, wrapped
from tests.random_kernels.floats import REALS, Floats, shaped
from tests.random_kernels.scope import Scope
from tests.random_kernels.statements import Kinds, Made, declare

_FUNCTIONS = {"clz": 1, "ctz": 1, "popcount": 1, "abs": 1, "mulhi": 2, "addsat": 2, "subsat": 2, "rhadd": 2, "max": 2}


class Edges(Floats):
    def kinds(self, scope: Scope) -> Kinds:
        weight = (30 if self.theme == "edges" else 0.3) * (not scope.result)
        kinds = self.edge_conversion, self.edge_shift, self.edge_arithmetic
        return super().kinds(scope) | dict.fromkeys(kinds, weight) | {self.edge_reals: weight * bool(scope.reals)}

    def given(self, type: s.Type, values: list[int], setup: list[s.Statement]) -> s.Expression:
        """One of the values, in one of the ways in which a constant reaches an operation."""
        if isinstance(type, s.Vector):
            return s.Construct(type, tuple(self.given(type.element, values, setup) for _ in range(type.length)))
        literal, name = s.Const(type, self.pick(*values)), self.fresh("edge", type)
        form = self.pick("literal", "literal", "literal", "variable", "const variable", "function constant", "argument")
        if form.endswith("variable"):
            setup.append(s.Declare(name.name, type, literal, const=form != "variable"))
        elif form != "literal" and type != s.REAL_BFLOAT and self.has_room_for(2):
            self.uniforms.append(s.Uniform(name.name, type, literal.value, function_constant=form != "argument"))
        else:
            return self.mark("edge: literal", literal)
        return self.mark(f"edge: {form}", name)

    def extreme(self, type: s.Type, setup: list[s.Statement]) -> s.Expression:
        scalar = s.innermost(type)
        if isinstance(scalar, s.Real):
            return self.given(type, rounding.edges(scalar), setup)
        ends = [scalar.low, scalar.low + 1, scalar.high, scalar.high - 1, scalar.high // 2 + 1, -1, 0, 1, 2]
        return self.given(type, wrapped(scalar, ends), setup)

    def scalar_or_vector(self, scalar: s.Scalar) -> s.Type:
        return s.Vector(scalar, self.small(2, 4)) if self.chance(0.3) else scalar

    def edge_result(self, setup: list[s.Statement], type: s.Type, value: s.Expression, scope: Scope) -> Made:
        name = self.fresh("v", type)
        return [*setup, s.Declare(name.name, type, value, const=self.chance(0.3)), *self.observed(name)], scope

    def edge_conversion(self, scope: Scope) -> Made:
        type, real, setup = self.scalar_or_vector(self.pick(*s.INTEGERS, s.INT, s.UINT)), self.pick(*REALS), []
        value = self.extreme(shaped(real, type), setup)
        is_implicit = isinstance(type, s.Scalar) and self.chance(0.4)
        value = self.mark("edge: converted", value if is_implicit else s.Cast(type, value))
        return self.edge_result(setup, type, value, scope)

    def edge_shift(self, scope: Scope) -> Made:
        type, setup = self.scalar_or_vector(self.pick(*s.INTEGERS)), []
        counts = type if isinstance(type, s.Vector) else self.pick(s.INT, s.INT, *s.INTEGERS)
        value = self.extreme(type, setup) if self.chance(0.6) else self.aggregate(type, scope, 0)
        count = self.given(counts, wrapped(s.innermost(counts), [7, 8, 16, 31, 32, 33, 36, 63, 64, 65, 255, -1]), setup)
        shift = self.mark("edge: shifted", s.Binary(_promoted(type), self.pick("<<", ">>"), value, count))
        return self.edge_result(setup, shift.type, shift, scope)

    def edge_arithmetic(self, scope: Scope) -> Made:
        type, setup = self.scalar_or_vector(self.pick(*s.INTEGERS)), []
        name = self.pick(*_FUNCTIONS)

        def operand() -> s.Expression:
            return self.extreme(type, setup) if self.chance(0.8) else self.aggregate(type, scope, 0)

        options = {
            "wrapping": lambda: s.Binary(_promoted(type), self.pick(*"+-*"), operand(), operand()),
            "negated": lambda: s.Unary(_promoted(type), "-", operand()),
            "in a function": lambda: s.Builtin(type, name, tuple(operand() for _ in range(_FUNCTIONS[name]))),
            "narrowed or widened": lambda: s.Cast(shaped(self.pick(*s.INTEGERS), type), operand()),
        }
        value = self.style("edge", options)
        return self.edge_result(setup, value.type, value, scope)

    def edge_reals(self, scope: Scope) -> Made:
        """Any expression of real floats, of which all the variables are constants."""
        type, setup = self.scalar_or_vector(self.pick(*REALS)), []
        names = tuple(self.fresh("x", type) for _ in range(2))
        sources = type, shaped(self.pick(*REALS, *s.INTEGERS), type)
        values = [s.Cast(type, self.extreme(source, setup)) for source in sources]
        inner = scope.but(reals=names, sources=(), lanes=False)
        value = self.real(type, inner, 1) if self.chance(0.75) else self.real_test(inner)
        return [*setup, *map(declare, names, values), *self.named_and_kept(self.mark("edge: real", value))], scope


def _promoted(type: s.Type) -> s.Type:
    return promoted(type) if isinstance(type, s.Scalar) else type
