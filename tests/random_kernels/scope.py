"""What generated code may use and do at one point of a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tests.random_kernels import syntax as s


class Variable(NamedTuple):
    place: s.Expression
    writable: bool = False
    uniform: bool = False
    """All threads of a threadgroup hold the same value."""


class Output(NamedTuple):
    """A buffer in which each thread owns `slots` elements."""

    buffer: s.Name
    slots: int
    index: Callable[[s.Expression], s.Expression]
    neighbouring: bool


@dataclass(frozen=True)
class Scope:
    variables: tuple[Variable, ...] = ()
    sources: tuple[Variable, ...] = ()
    """Pointers into inputs, which may be read at any small index."""
    tiles: tuple[s.Expression, ...] = ()
    """Arrays with an element for each thread of the threadgroup."""
    own_element: s.Expression | None = None
    """Between two barriers each thread owns this element of the tiles. At other times all may read them."""
    outputs: tuple[Output, ...] = ()
    only_uniform: bool = False
    """Expressions must have one value for the whole threadgroup."""
    converged: bool = True
    """All running threads of a threadgroup get here together."""
    together: bool = True
    """All running threads of a SIMD-group do. Uniform variables are then uniform for the SIMD-group at least."""
    factors: tuple[s.Expression, ...] = ()
    """SIMD-group matrices whose elements stay small."""
    sums: tuple[s.Expression, ...] = ()
    """Those in which products are added up."""
    reals: tuple[s.Name, ...] = ()
    """Variables that hold real floats."""
    lanes: bool = False
    """SIMD-group functions may be called."""
    jumps: tuple[str, ...] = ()
    uniform_jumps: tuple[str, ...] = ()
    """Those that all threads must take together, since barriers may follow."""
    result: s.Scalar | None = None
    """What the function returns; None in the kernel."""
    depth: int = 0
    loops: int = 0

    def but(self, **changes: Any) -> "Scope":
        return replace(self, **changes)

    def plus(self, *variables: Variable) -> "Scope":
        return self.but(variables=self.variables + variables)

    def uniform(self) -> "Scope":
        return self.but(
            variables=tuple(variable for variable in self.variables if variable.uniform),
            sources=tuple(source for source in self.sources if source.uniform),
            own_element=None,
            tiles=() if self.own_element else self.tiles,
            outputs=(),
            lanes=False,
            only_uniform=True,
        )

    def inner(self, uniform: bool) -> "Scope":
        """The scope of a branch that a uniform or a divergent condition guards."""
        jumps = tuple(jump for jump in self.jumps if uniform or jump not in self.uniform_jumps)
        converged, together = self.converged and uniform, self.together and uniform
        return self.but(converged=converged, together=together, jumps=jumps, depth=self.depth + 1)
