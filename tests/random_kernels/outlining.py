"""Moves random blocks into functions, templates, methods and lambdas, and behind function pointers."""

from tests.random_kernels import syntax as s
from tests.random_kernels.scope import Scope
from tests.random_kernels.statements import DIGEST, Kinds, Made, Statements


class Outlining(Statements):
    def kinds(self, scope: Scope) -> Kinds:
        weight = {"language": 4, "matrices": 4, "floats": 2}.get(self.theme, 0.4) * (
            scope.depth < 3 and self.budget > 0
        )
        weight *= not scope.result
        return super().kinds(scope) | {self.outlined: 2 * weight, self.closure: weight / 2, self.indirect: weight / 2}

    def closure(self, scope: Scope) -> Made:
        body = self.block(scope.inner(uniform=True).but(jumps=()), self.small(1, 3))
        return [s.Lambda(self.fresh("closure", s.UINT).name, body)], scope

    def outlined(self, scope: Scope) -> Made:
        body = self.block(scope.inner(uniform=True).but(jumps=()), self.small(1, 3))
        result, names, arguments = self.outline(scope, [body], self.pick("function", "template", "method"))
        return [s.Assign(result, s.Call(result.type, names[0], arguments))], scope

    def indirect(self, scope: Scope) -> Made:
        uniform = self.chance(0.3)
        bodies = [self.block(scope.inner(uniform).but(jumps=()), 1) for _ in range(2)]
        condition = self.condition(scope.uniform() if uniform else scope, 0)
        result, names, arguments = self.outline(scope, bodies, "function")
        return [s.Assign(result, s.IndirectCall(result.type, names, condition, arguments))], scope

    def outline(
        self, scope: Scope, bodies: list[s.Block], form: str
    ) -> tuple[s.Name, tuple[str, ...], tuple[s.Name, ...]]:
        """Makes functions with the same parameters. One variable comes back as their result, the rest by reference."""
        items = list(s.walk(tuple(bodies)))
        local = {item.name for item in items if isinstance(item, s.Declare)}
        free = dict.fromkeys([DIGEST, *(item for item in items if isinstance(item, s.Name) and item.name not in local)])
        places = [variable.place for variable in scope.variables + scope.sources if variable.writable]
        names = (place for place in places if isinstance(place, s.Name))
        writable = s.names_in((*names, *scope.factors, *scope.sums, *scope.reals))
        # A pointer may lead to a variable, so only those whose address is never taken can travel by value.
        result = self.pick(
            DIGEST, *(name for name in free if isinstance(name.type, s.SimdMatrix) or name in scope.reals)
        )
        parameters = tuple(
            s.Parameter(
                name.name, name.type, name != result and (name.name in writable or isinstance(name.type, s.Array))
            )
            for name in free
        )
        names = tuple(self.fresh("part", result.type).name for _ in bodies)
        for name, body in zip(names, bodies, strict=True):
            function = s.Function(name, result.type, parameters, (*body, s.Return(result)), self.chance(0.5), form)
            self.functions.append(function)
        if any(isinstance(getattr(item, "type", None), s.SimdMatrix) for item in items):
            self.mark("matrix: passed to a function", self.functions[-1])
        return result, names, tuple(free)
