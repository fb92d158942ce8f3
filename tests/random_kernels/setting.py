"""Chooses a kernel's dispatch, and the names by which a thread knows its place in it."""

import random
from collections.abc import Callable
from math import prod
from typing import Any

from tests.random_kernels import syntax as s
from tests.random_kernels.safe import SafeBuilder, member

_THREADGROUPS = {
    1: [(size, 1, 1) for size in (1, 3, 7, 16, 20, 32, 32, 33, 48, 63, 64, 64, 65, 96, 100, 128, 128)],
    2: [(x, y, 1) for x, y in ((8, 8), (16, 4), (32, 2), (64, 2), (4, 8), (2, 16), (1, 9), (5, 3), (12, 5), (33, 2))],
    3: [(4, 4, 4), (8, 2, 2), (16, 2, 2), (2, 2, 8), (3, 3, 3), (5, 2, 3), (1, 4, 5), (32, 1, 2)],
}
_MOST_THREADS = 300
_MOST_BUFFERS = 31
THEMES = (
    *("control", "memory", "floats", "matrices", "control", "edges", "floats"),
    *("memory", "language", "addresses", "floats", "control", "sharing"),
)
"""What a kernel has most of, by its seed."""
SCALARS = (*s.INTEGERS, s.INT, s.UINT, s.UINT, s.FLOAT, s.HALF)


class Setting(SafeBuilder):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self.random = random.Random(seed)
        self.theme = THEMES[seed % len(THEMES)]
        self.buffers: list[s.Buffer] = []
        self.tiles: list[s.Tile] = []
        self.functions: list[s.Function] = []
        """Each comes after those that it calls."""
        self.marks: list[tuple[str, Any]] = []
        self.uniforms: list[s.Uniform] = []
        self.positions: list[s.Position] = []
        self.prologue: list[s.Statement] = []
        self.names = 0
        self.dimensions = self.pick(1, 1, 1, 2, 2, 3)
        self.dispatch = self._choose_dispatch()
        self._declare_positions()
        self._declare_uniforms()

    def pick(self, *options: Any) -> Any:
        return self.random.choice(options)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def style(self, kind: str, options: dict[str, Callable[[], Any]]) -> Any:
        """Builds one of the options, and records which."""
        name = self.pick(*options)
        return self.mark(f"{kind}: {name}", options[name]())

    def mark(self, style: str, tree: Any) -> Any:
        """The kernel has this style if the tree ends up in it."""
        self.marks.append((style, tree))
        return tree

    def fresh(self, prefix: str, type: s.Type) -> s.Name:
        self.names += 1
        return s.Name(type, f"{prefix}{self.names}")

    def buffer(self, name: str, type: s.Pointer, **options: Any) -> s.Name:
        self.buffers.append(s.Buffer(name, type, **{"seed": self.random.getrandbits(32), **options}))
        return s.Name(type, name)

    def has_room_for(self, buffers: int) -> bool:
        return len(self.buffers) + len(self.uniforms) + buffers <= _MOST_BUFFERS

    def tile(self, name: str, type: s.Type, length: int, racy: bool = False) -> s.Name:
        self.tiles.append(s.Tile(name, type, length, self.chance(0.25), racy))
        return s.Name(s.Pointer(type, "threadgroup"), name)

    def new_function(self, names: tuple[s.Name, ...], body: s.Block, *arguments: s.Expression) -> s.Call:
        """A call of a function with these parameters, whose result has the type of the first."""
        result, parameters = names[0].type, tuple(s.Parameter(name.name, name.type) for name in names)
        self.functions.append(s.Function(self.fresh("step", result).name, result, parameters, body, self.chance(0.4)))
        return s.Call(result, self.functions[-1].name, arguments)

    def _choose_dispatch(self) -> s.Dispatch:
        whole = self.theme == "matrices"  # They need all the lanes of a SIMD-group.
        sizes = [size for size in _THREADGROUPS[self.dimensions] if not whole or prod(size) % 32 == 0]
        threadgroup = self.pick(*(size for size in sizes if self.theme != "sharing" or prod(size) > 32))
        partial = not whole and self.chance(0.45)
        while True:
            grid = tuple(
                size * self.pick(1, 1, 2, 2, 3) - partial * self.random.randrange(size) if axis < self.dimensions else 1
                for axis, size in enumerate(threadgroup)
            )
            if prod(grid) <= _MOST_THREADS:
                return s.Dispatch(grid, threadgroup, by_threadgroups=not partial and self.chance(0.7))

    def attribute(self, name: str, attribute: str, low: int, high: int) -> s.Expression:
        type = self.pick(s.UINT, s.UINT, s.USHORT)
        self.positions.append(s.Position(name, type, attribute))
        return self.known(s.Name(type, name), low, high)

    def _declare_positions(self) -> None:
        grid, whole = self.dispatch.grid, self.dispatch.threadgroup
        groups = [-(-threads // size) for threads, size in zip(grid, whole, strict=True)]
        length = self.pick(self.dimensions, self.dimensions, 3)
        scalar = self.pick(s.UINT, s.UINT, s.UINT, s.USHORT)

        def axes(name: str, attribute: str, spans: list[tuple[int, int]]) -> list[s.Expression]:
            value = s.Name(s.Vector(scalar, length) if length > 1 else scalar, name)
            self.positions.append(s.Position(name, value.type, attribute))
            parts = [member(value, axis) for axis in range(self.dimensions)] if length > 1 else [value]
            return [self.known(part, *span) for part, span in zip(parts, spans, strict=False)]

        self.gid = axes("gid", "thread_position_in_grid", [(0, size - 1) for size in grid])
        self.tid = axes("tid", "thread_position_in_threadgroup", [(0, size - 1) for size in whole])
        self.tgid = axes("tgid", "threadgroup_position_in_grid", [(0, count - 1) for count in groups])
        self.extent = axes("extent", "threads_per_grid", [(size, size) for size in grid])
        counts = axes("groups", "threadgroups_per_grid", [(count, count) for count in groups])
        sizes = axes("sizes", "threads_per_threadgroup", [(1, size) for size in whole])
        self.threads, self.largest_group = prod(grid), prod(whole)

        starts = [self.op("*", group, size) for group, size in zip(self.tgid, whole, strict=False)]
        rebuilt = [self.op("+", start, local) for start, local in zip(starts, self.tid, strict=True)]
        flat = self.flattened(self.pick(self.gid, self.gid, rebuilt), self.pick(self.extent, grid))
        self.id = self._define("id", self.pick(s.UINT, s.UINT, s.INT, s.ULONG, s.LONG), flat, 0, self.threads - 1)
        index = self.attribute("index", "thread_index_in_threadgroup", 0, self.largest_group - 1)
        flat = self.pick(index, self.flattened(self.tid, sizes))
        self.lid = self._define("lid", self.pick(s.UINT, s.UINT, s.INT, s.USHORT), flat, 0, self.largest_group - 1)
        self.group = self._define("group", s.UINT, self.flattened(self.tgid, counts), 0, prod(groups) - 1)
        size = sizes[0]
        for factor in sizes[1:]:
            size = self.op("*", size, factor)
        if all(threads % size == 0 for threads, size in zip(grid, whole, strict=True)) and self.chance(0.5):
            self.size: s.Expression = s.Const(s.UINT, self.largest_group)
        else:
            self.size = self._define("size", s.UINT, size, 1, self.largest_group)

    def flattened(self, position: list[s.Expression], sizes: Any) -> s.Expression:
        flat = position[-1]
        for axis in reversed(range(len(position) - 1)):
            flat = self.op("+", self.op("*", flat, sizes[axis]), position[axis])
        return flat

    def _define(self, name: str, type: s.Scalar, value: s.Expression, low: int, high: int) -> s.Expression:
        self.prologue.append(s.Declare(name, type, value))
        return self.known(s.Name(type, name), low, high)

    def _declare_uniforms(self) -> None:
        def uniform(name: str, value: int, *types: s.Scalar) -> s.Expression:
            type = self.pick(*types)
            self.uniforms.append(s.Uniform(name, type, value, function_constant=self.chance(0.08)))
            return self.known(s.Name(type, name), value, value)

        wide = s.INT, s.INT, s.UINT, s.UINT, s.LONG, s.ULONG
        between = self.random.randint
        self.total = uniform("total", self.threads, *wide)
        self.bound = uniform("bound", between(1, self.threads), *wide, s.SHORT, s.USHORT)
        self.edge = uniform("edge", between(1, self.dispatch.threadgroup[0]), *wide, s.UCHAR)
        self.few = uniform("few", self.pick(1, 1, 2, 3, 4, 5), *wide, s.CHAR, s.USHORT)
        self.skew = uniform("skew", between(-40, 8), s.INT, s.INT, s.LONG, s.SHORT)
        # Ids that are added to this wrap round, or change sign, in the middle of a gang.
        self.huge = uniform("huge", self.pick(1 << 31, 1 << 32) - between(1, self.threads), s.UINT)
