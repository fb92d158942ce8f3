"""Works out what a random kernel must write, and shares nothing with metalloid.

All threads of the dispatch walk the tree together, each statement being done for the list of threads that reach
it. That is one of the legal schedules, and it makes the active lanes of a SIMD-group those in the same iteration
of the same branch. Whatever another schedule or compiler could do differently raises `Undefined`, or is
`OPEN` where the generator means it.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, product
from math import prod
from typing import Any, NamedTuple

from tests.random_kernels import arithmetic, composites, matrix_functions, rounding
from tests.random_kernels import syntax as s
from tests.random_kernels.arithmetic import OPEN, Undefined, where_known
from tests.random_kernels.layout import layout_of
from tests.random_kernels.memory import BufferMemory, Memory, SharedMemory, cell_count, joined, parted, unit_of

_MOST_ITERATIONS = 160
_DEEPEST_CALL = 16

Threads = list[int]
Address = tuple[Memory, int]


class Outcome(NamedTuple):
    buffers: dict[str, list[int]]
    events: set[str]
    """The things of interest that happened in the run."""


def run(program: s.Program, simd_width: int, backwards: bool = False) -> Outcome:
    """With `backwards`, the last thread comes first at an atomic and objects lie elsewhere. Neither may show."""
    return _Interpreter(program, simd_width, backwards).run()


def _points(size: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [point[::-1] for point in product(*map(range, size[::-1]))]


def _threads(dispatch: s.Dispatch, width: int) -> list[dict[str, Any]]:
    """The attributes of every thread, in order of threadgroups and then of their index in one."""
    grid, whole = dispatch.grid, dispatch.threadgroup
    groups = tuple(-(-grid[axis] // whole[axis]) for axis in range(3))
    threads = []
    for number, group in enumerate(_points(groups)):
        size = tuple(min(whole[axis], grid[axis] - group[axis] * whole[axis]) for axis in range(3))
        for index, local in enumerate(_points(size)):
            attributes = {
                "group": number,
                "thread_position_in_grid": tuple(group[axis] * whole[axis] + local[axis] for axis in range(3)),
                "thread_position_in_threadgroup": local,
                "threadgroup_position_in_grid": group,
                "threads_per_threadgroup": size,
                "threads_per_grid": grid,
                "threadgroups_per_grid": groups,
                "thread_index_in_threadgroup": index,
                "thread_index_in_simdgroup": index % width,
                "thread_index_in_quadgroup": index % 4,
                "simdgroup_index_in_threadgroup": index // width,
                "simdgroups_per_threadgroup": -(-prod(size) // width),
                "threads_per_simdgroup": width,
            }
            threads.append(attributes)
    return threads


@dataclass
class _Frame:
    """One call. `left` has the threads that have jumped, and wait for the end of their loop or switch."""

    depth: int = 0
    variables: dict[str, dict[int, Address]] = field(default_factory=dict)
    left: dict[str, Threads] = field(default_factory=lambda: {"break": [], "continue": []})
    results: dict[int, Any] = field(default_factory=dict)


class _Interpreter:
    def __init__(self, program: s.Program, simd_width: int, backwards: bool) -> None:
        self.program = program
        self.backwards = backwards
        self.simd_width = simd_width
        self.functions = {function.name: function for function in program.functions}
        self.recursive = {each.name for each in program.functions if each.name in s.callees_in(each)}
        self.attributes = _threads(program.dispatch, simd_width)
        self.group_of = [thread["group"] for thread in self.attributes]
        self.simdgroup_of = [(thread["group"], thread["simdgroup_index_in_threadgroup"]) for thread in self.attributes]
        self.running = Counter(self.group_of + self.simdgroup_of)
        self.barriers_passed: Counter[tuple[object, str]] = Counter()
        self.orderings: Counter[object] = Counter()
        self.frame = _Frame()
        self.events: set[str] = set()
        self.racy: set[Memory] = set()
        self.exposed: dict[Memory, int] = {}
        """The address of each object to which a pointer has become an integer."""

    def run(self) -> Outcome:
        program, threads = self.program, list(range(len(self.attributes)))
        buffers = {}
        for buffer in program.buffers:
            name, start = buffer.within or (buffer.name, 0)
            if not buffer.within:
                buffers[name] = BufferMemory(buffer)
            buffers[name].reach(start, buffer.within is not None)
            self.declare(buffer.name, buffer.type, threads, [(buffers[name], start)] * len(threads))
        for uniform in program.uniforms:
            self.declare(uniform.name, uniform.type, threads, [uniform.value] * len(threads))
        for position in program.positions:
            values = [thread[position.attribute] for thread in self.attributes]
            if isinstance(values[0], tuple):
                vector = isinstance(position.type, s.Vector)
                values = [value[: position.type.length] if vector else value[0] for value in values]
            self.declare(position.name, position.type, threads, values)
        for tile in program.tiles:
            count, pointer = tile.length * cell_count(tile.element), s.Pointer(tile.element, "threadgroup")
            copies = {group: SharedMemory([None] * count, "threadgroup") for group in set(self.group_of)}
            self.racy.update(copies.values() if tile.racy else ())
            self.declare(tile.name, pointer, threads, [(copies[group], 0) for group in self.group_of])
        self.block(program.body, threads)
        if self.events >= {"threadgroup_barrier", "noinline call"}:
            self.events.add("barrier beside a noinline call")
        return Outcome({name: memory.contents() for name, memory in buffers.items()}, self.events)

    def block(self, block: s.Block, threads: Threads) -> Threads:
        """Gives the threads that reach the block's end."""
        for statement in block:
            if threads:
                threads = self.statement(statement, threads)
        return threads

    def statement(self, statement: s.Statement, threads: Threads) -> Threads:
        match statement:
            case s.Declare(name, type, value):
                self.declare(name, type, threads, self.value_as(type, value, threads) if value else None)
            case s.Assign(s.Swizzle(type, base, positions), value):
                for position, values in zip(positions, _columns(self.value(value, threads)), strict=True):
                    self.store(
                        type.element, self.place(s.Member(type.element, base, position), threads), threads, values
                    )
            case s.Assign(target, value):
                values = self.value_as(target.type, value, threads)
                self.store(target.type, self.place(target, threads), threads, values)
            case s.Evaluate(value):
                self.value(value, threads)
            case s.If(condition, then, otherwise):
                taken, others = self.split(condition, threads, "if")
                unsure = sorted(set(threads).difference(taken, others))
                for target in (each.target for each in then + otherwise if unsure):
                    self.store(target.type, self.place(target, unsure), unsure, [_open(target.type)] * len(unsure))
                return sorted(self.block(then, taken) + self.block(otherwise, others) + unsure)
            case s.Loop():
                return self.loop(statement, threads)
            case s.Switch():
                return self.switch(statement, threads)
            case s.Jump(kind):
                self.events.add(kind)
                self.frame.left[kind] += threads
                return []
            case s.Return(value):
                if value:
                    self.frame.results.update(zip(threads, self.value(value, threads), strict=True))
                else:
                    self.events.add("early return")
                    self.running.subtract(self.group_of[thread] for thread in threads)
                    self.running.subtract(self.simdgroup_of[thread] for thread in threads)
                return []
            case s.Barrier():
                self.barrier(statement, threads)
            case s.Lambda(_, body):
                self.events.add("lambda")
                self.block(body, threads)
        return threads

    def split(self, condition: s.Expression, threads: Threads, what: str) -> tuple[Threads, Threads]:
        """A thread whose condition is open is on neither side."""
        sides: tuple[Threads, Threads] = [], []
        for thread, value in zip(threads, self.value(condition, threads), strict=True):
            if value is not OPEN:
                sides[not value].append(thread)
        divergent = {self.group_of[thread] for thread in sides[0]} & {self.group_of[thread] for thread in sides[1]}
        self.events.add(f"divergent {what}" if divergent else what)
        return sides

    def loop(self, loop: s.Loop, threads: Threads) -> Threads:
        outer = self.frame.left
        left = self.frame.left = {"break": [], "continue": []}
        if loop.start:
            self.statement(loop.start, threads)
        barriers = self.barriers_passed.total()
        for iteration in range(_MOST_ITERATIONS):
            if iteration or loop.kind != "do":
                threads, done = self.split(loop.condition, threads, loop.kind)
                left["break"] += done
            threads = sorted(self.block(loop.body, threads) + left["continue"])
            left["continue"] = []
            if not threads:
                break
            if loop.step:
                self.statement(loop.step, threads)
        else:
            raise Undefined("a loop may never end")
        if self.barriers_passed.total() > barriers:
            self.events.add("barrier in a loop")
        self.frame.left = outer
        return sorted(left["break"])

    def switch(self, switch: s.Switch, threads: Threads) -> Threads:
        outer, self.frame.left["break"] = self.frame.left["break"], []
        labels = {label for case in switch.cases for label in case.labels}
        values = self.value(switch.selector, threads)
        chosen = {thread: value if value in labels else None for thread, value in zip(threads, values, strict=True)}
        falling: Threads = []
        for case in switch.cases:
            entering = [thread for thread in threads if chosen[thread] in case.labels]
            if falling and entering:
                self.events.add("fall-through")
            falling = self.block(case.body, sorted(falling + entering))
        skipped = [thread for thread in threads if chosen[thread] not in labels]
        broken, self.frame.left["break"] = self.frame.left["break"], outer
        return sorted(falling + skipped + broken)

    def barrier(self, barrier: s.Barrier, threads: Threads) -> None:
        group_of = self.group_of if barrier.group == "threadgroup" else self.simdgroup_of
        for group, count in Counter(group_of[thread] for thread in threads).items():
            if count != self.running[group]:
                raise Undefined("a barrier is divergent")
            if count < group_of.count(group):
                self.events.add("barrier after a return")
            self.barriers_passed.update((group, space) for space in barrier.spaces)
        self.events.update((f"{barrier.group}_barrier", "barrier in a function" if self.frame.depth else "barrier"))

    def declare(self, name: str, type: s.Type, threads: Threads, values: list[Any] | None) -> None:
        if values is None:
            cells = [[None] * cell_count(type) for _ in threads]
        elif isinstance(type, s.Aggregate):
            cells = [list(value) for value in values]
        else:
            cells = [[value] for value in values]
        unit = unit_of(type)
        self.frame.variables[name] = {
            thread: (Memory(own, unit), 0) for thread, own in zip(threads, cells, strict=True)
        }

    def access(self, address: Address, count: int, thread: int, kind: str) -> bool:
        """Whether the access takes place. The guards stop one that is outside its buffer."""
        memory, start = address
        if not memory.reach(start, count):
            self.events.add(f"stray {kind}")
            return False
        if isinstance(memory, SharedMemory) and memory.writable and memory not in self.racy:
            group, simdgroup = self.group_of[thread], self.simdgroup_of[thread]
            phase = self.barriers_passed[group, memory.space]
            step = self.barriers_passed[simdgroup, memory.space] + self.orderings[simdgroup]
            for cell in range(start, start + count):
                memory.note((cell, simdgroup, phase, step), thread, kind)
                memory.note((cell, group, phase), simdgroup, kind)
                memory.note(cell, group, kind)
        return True

    def load(self, type: s.Type, addresses: list[Address], threads: Threads, kind: str = "read") -> list[Any]:
        memory = addresses[0][0]
        if memory in self.racy:
            self.events.add("race")
            return [OPEN] * len(threads)
        count, private = memory.span_of(type), not isinstance(memory, SharedMemory)
        values = [
            own.cells[start : start + count]
            if private or self.access((own, start), count, thread, kind)
            else [0] * count
            for (own, start), thread in zip(addresses, threads, strict=True)
        ]
        if any(None in value for value in values):
            raise Undefined("an uninitialised read")
        if memory.unit and memory.unit != s.innermost(type):
            values = [joined(value, memory.unit, getattr(type, "element", type)) for value in values]
        return list(map(tuple, values)) if isinstance(type, s.Aggregate) else [value for [value] in values]

    def store(self, type: s.Type, addresses: list[Address], threads: Threads, values: list[Any]) -> None:
        memory = addresses[0][0]
        count = memory.span_of(type)
        values = values if isinstance(type, s.Aggregate) else [[value] for value in values]
        if memory.unit and memory.unit != s.innermost(type):
            values = [parted(value, getattr(type, "element", type), memory.unit) for value in values]
        for address, thread, value in zip(addresses, threads, values, strict=True):
            if self.access(address, count, thread, "write"):
                address[0].cells[address[1] : address[1] + count] = value

    def place(self, place: s.Expression, threads: Threads) -> list[Address]:
        match place:
            case s.Name(_, name):
                try:
                    variable = self.frame.variables[name]
                    return [variable[thread] for thread in threads]
                except KeyError:
                    raise Undefined(f"{name} is not declared") from None
            case s.Member(_, base, position):
                before = () if isinstance(base.type, s.Union) else s.parts_of(base.type)[:position]
                addresses = self.place(base, threads)
                offset = sum(map(addresses[0][0].span_of, before))
                return [(memory, start + offset) for memory, start in addresses]
            case s.Index(type, base, index):
                indices = self.value(index, threads) if index else [0] * len(threads)
                if isinstance(base.type, s.Pointer):
                    if isinstance(type, s.Scalar):
                        self.events.add(f"{type.bits}-bit element")
                    return self.moved(type, self.value(base, threads), indices)
                if not all(0 <= index < base.type.length for index in indices):
                    raise Undefined("an index lies outside its array")
                if len(set(indices)) > 1:
                    self.events.add(f"dynamic index of a private {base.type.__class__.__name__.lower()}")
                return self.moved(type, self.place(base, threads), indices)
        raise Undefined("a value is used as a place")

    def moved(self, element: s.Type, addresses: list[Address], indices: list[int]) -> list[Address]:
        size = addresses[0][0].span_of(element)
        addresses = [(memory, start + index * size) for (memory, start), index in zip(addresses, indices, strict=True)]
        for memory, start in addresses:
            memory.reach(start, 0)
        return addresses

    def value_as(self, type: s.Type, expression: s.Expression, threads: Threads) -> list[Any]:
        values = self.value(expression, threads)
        old = expression.type
        if old == type:
            return values
        if isinstance(old, s.Pointer) != isinstance(type, s.Pointer):
            return [self.as_pointer(type, each) if old == s.ULONG else self.as_integer(old, each) for each in values]
        if isinstance(type, s.Scalar | s.Vector):
            if isinstance(s.innermost(type), s.Real):
                self.events.add("real float")
            return _by_component(type, partial(_converted, s.innermost(old), s.innermost(type)), values)
        return values

    def as_integer(self, type: s.Pointer, address: Address) -> int:
        memory, start = address
        base = self.exposed.setdefault(memory, (len(self.exposed) + 1 << 32) + self.backwards * 0x7654_0000_3210)
        return base + start * layout_of(type.element).size

    def as_pointer(self, type: s.Pointer, number: int) -> Address:
        for memory, base in self.exposed.items():
            start, rest = divmod(number - base, layout_of(type.element).size)
            if 0 <= start <= s.BUFFER_LIMIT and not rest:
                return memory, start
        raise Undefined("an integer is no address")

    def operate(self, name: str, type: s.Scalar, *operands: list[Any]) -> list[Any]:
        """An operator or a function, on scalars of this type."""
        if isinstance(type, s.Real):
            self.events.add("real float")
            function = partial(rounding.computed, name, type, self.program.contraction != "off")
            return [OPEN if OPEN in row else function(*row) for row in zip(*operands, strict=True)]
        if name in ("<<", ">>") and not all(0 <= count < type.bits for count in operands[1]):
            self.events.add("oversized shift")
        if name in arithmetic.OPERATORS or name in arithmetic.COMPARISONS:
            return where_known(partial(arithmetic.operate, name, type), *operands)
        return arithmetic.function(name, type, operands)

    def value(self, expression: s.Expression, threads: Threads) -> list[Any]:
        if not threads:
            return []
        match expression:
            case s.Const(_, value):
                return [value] * len(threads)
            case s.Name(s.Scalar() | s.Pointer()):  # Most values are these, so they go a short way.
                values = [memory.cells[start] for memory, start in self.place(expression, threads)]
                if None in values:
                    raise Undefined("an uninitialised read")
                return values
            case s.Name() | s.Index() | s.Member():
                return self.load(expression.type, self.place(expression, threads), threads)
            case s.Swizzle(_, base, positions):
                return [tuple(row[position] for position in positions) for row in self.value(base, threads)]
            case s.AddressOf(_, place):
                return self.place(place, threads)
            case s.Unary(_, "!", operand):
                return [int(not value) for value in self.value(operand, threads)]
            case s.Unary(type, symbol, operand):
                operate = partial(self.operate, "negate" if symbol == "-" else "invert", s.innermost(type))
                return _by_component(type, operate, self.value_as(type, operand, threads))
            case s.Binary(_, "&&", left, right):
                return self.select(left, s.Cast(s.BOOL, right), s.Const(s.BOOL, 0), threads, "&&")
            case s.Binary(_, "||", left, right):
                return self.select(left, s.Const(s.BOOL, 1), s.Cast(s.BOOL, right), threads, "||")
            case s.Binary():
                return self.binary(expression, threads)
            case s.Select(type, condition, if_true, if_false):
                what = f"choice of {type.space} pointer" if isinstance(type, s.Pointer) else "?:"
                return self.select(condition, if_true, if_false, threads, what)
            case s.Cast(type, operand):
                values = self.value_as(type, operand, threads)
                if isinstance(type, s.Pointer):
                    for memory, start in set(values):
                        memory.check_cast(type.element, start)
                return values
            case s.Construct(type, parts):
                self.events.add(type.__class__.__name__.lower())
                columns = []
                for part in parts:
                    values = self.value(part, threads)
                    columns += _columns(values) if isinstance(part.type, s.Aggregate) else [values]
                return _rows(columns)
            case s.Builtin():
                return self.builtin(expression, threads)
            case s.Call(_, name, arguments):
                return self.call(self.functions[name], arguments, threads)
            case s.IndirectCall(type, names, condition, arguments):
                calls = [s.Call(type, name, arguments) for name in names]
                return self.select(condition, *calls, threads, "function pointer")
        raise TypeError(expression)

    def select(
        self, condition: s.Expression, if_true: s.Expression, if_false: s.Expression, threads: Threads, what: str
    ) -> list[Any]:
        results = {}
        for side, expression in zip(self.split(condition, threads, what), (if_true, if_false), strict=True):
            results.update(zip(side, self.value(expression, side), strict=True))
        return [results.get(thread, _open(if_true.type)) for thread in threads]

    def binary(self, expression: s.Binary, threads: Threads) -> list[Any]:
        symbol, left, right = expression.operator, expression.left, expression.right
        if isinstance(left.type, s.SimdMatrix):
            return self.builtin(s.Builtin(left.type, "simdgroup_multiply", (left, right)), threads)
        if isinstance(left.type, s.Matrix) or isinstance(right.type, s.Matrix):
            return self.builtin(s.Builtin(expression.type, "product", (left, right)), threads)
        if isinstance(left.type, s.Vector):
            others = self.value(right, threads)
            others = _columns(others) if isinstance(right.type, s.Vector) else [others] * left.type.length
            pairs = zip(_columns(self.value(left, threads)), others, strict=True)
            return _rows([self.operate(symbol, left.type.element, *pair) for pair in pairs])
        if isinstance(left.type, s.Pointer):
            addresses, others = self.value(left, threads), self.value(right, threads)
            if symbol == "+":
                return self.moved(left.type.element, addresses, others)
            pairs = list(zip(addresses, others, strict=True))
            if any(one[0] is not other[0] for one, other in pairs):
                raise Undefined("pointers into different objects are compared")
            return [int(arithmetic.COMPARISONS[symbol](one[1], other[1])) for one, other in pairs]
        if symbol in ("<<", ">>"):
            type = arithmetic.promoted(left.type)
            return self.operate(symbol, type, self.value(left, threads), self.value(right, threads))
        type = arithmetic.common_type(left.type, right.type)
        operands = self.value_as(type, left, threads), self.value_as(type, right, threads)
        return self.operate(symbol, type, *operands)

    def builtin(self, call: s.Builtin, threads: Threads) -> list[Any]:
        self.events.add(call.name)
        arguments = [self.value(argument, threads) for argument in call.arguments]
        family, _, name = call.name.partition("_")
        if family == "atomic":
            return self.atomic(name, call.arguments[0].type, arguments, threads)
        if "simdgroup" in call.name:
            return self.simd_matrix(call, arguments, threads)
        if family == "texture":
            return self.texture(name, call.arguments[0].type, arguments, threads)
        if call.name == "as_type" and isinstance(call.type, s.Scalar):  # A real float is its bits already.
            return [value if value is OPEN else int(value) for value in arguments[0]]
        if family == "simd":
            self.order_lanes(threads)
        scalar = s.innermost(call.arguments[0].type if call.arguments else call.type)
        if isinstance(scalar, s.Real) and call.name not in rounding.KNOWN:
            self.events.add("real float")
            return [_open(call.type)] * len(threads)
        if call.name in composites.NAMES:
            return composites.computed(call.name, call.type, [each.type for each in call.arguments], arguments)

        def on_scalars(*arguments: list[int]) -> list[int]:
            if family in ("simd", "quad"):
                width = self.simd_width if family == "simd" else 4
                return self.across_lanes(name, s.innermost(call.type), width, arguments, threads)
            return self.operate(call.name, scalar, *arguments)

        return _by_component(call.type, on_scalars, *arguments)

    def order_lanes(self, threads: Threads) -> None:
        """A SIMD-group function to which all lanes come is a barrier for them."""
        for group, count in Counter(self.simdgroup_of[thread] for thread in threads).items():
            if count == self.running[group]:
                self.orderings[group] += 1

    def texture(self, name: str, type: s.Texture, arguments: list[list[Any]], threads: Threads) -> list[Any]:
        places = list(zip(arguments[1], arguments[2], strict=True))
        clamped = [(min(max(x, 0), type.width - 1), min(max(y, 0), type.height - 1)) for x, y in places]
        if name != "sample" and clamped != places:
            raise Undefined("a pixel lies outside its texture")
        addresses = self.moved(type.element, arguments[0], [y * type.width + x for x, y in clamped])
        if name != "write":
            return self.load(type.element, addresses, threads)
        arithmetic.exact(type.element.element, [channel for texel in arguments[3] for channel in texel])
        self.store(type.element, addresses, threads, arguments[3])
        return []

    def atomic(self, name: str, pointer: s.Pointer, arguments: list[list[Any]], threads: Threads) -> list[Any]:
        type, addresses = pointer.element.element, arguments[0]
        self.events.add(f"{pointer.space} atomic")
        if name == "load":
            return self.load(type, addresses, threads)
        if name == "store":
            self.store(type, addresses, threads, arguments[1])
            return []
        self.load(type, addresses, threads, kind=name)
        exchanges = name == "compare_exchange_weak"
        hoped = self.load(type, arguments[1], threads) if exchanges else None
        before = [0] * len(threads)
        for at in range(len(threads))[:: -1 if self.backwards else 1]:
            (memory, cell), operand = addresses[at], arguments[-1][at]
            before[at] = memory.cells[cell]
            if not exchanges or before[at] == hoped[at]:
                memory.cells[cell] = arithmetic.updated(name, type, before[at], operand)
        if exchanges:
            self.store(type, arguments[1], threads, before)
            return [int(found == wanted) for found, wanted in zip(before, hoped, strict=True)]
        return before

    def simd_matrix(self, call: s.Builtin, arguments: list[list[Any]], threads: Threads) -> list[Any]:
        if set(Counter(self.simdgroup_of[thread] for thread in threads).values()) != {matrix_functions.LANES}:
            raise Undefined("a matrix function lacks some lanes")
        if call.name == "simdgroup_load":
            cells = matrix_functions.addresses(*arguments)
            return _rows([self.load(call.type.element, each, threads) for each in cells])
        if call.name == "simdgroup_store":
            for cells, values in zip(matrix_functions.addresses(*arguments[1:]), _columns(arguments[0]), strict=True):
                self.store(call.type.element, cells, threads, values)
            return []
        return matrix_functions.computed(call.name, call.type.element, arguments)

    def across_lanes(
        self, name: str, type: s.Scalar, width: int, arguments: Sequence[list[int]], threads: Threads
    ) -> list[int]:
        indices = [self.attributes[thread]["thread_index_in_threadgroup"] for thread in threads]
        results = []
        for _, members in groupby(range(len(threads)), key=lambda at: threads[at] - indices[at] % width):
            lanes = {indices[at] % width: tuple(argument[at] for argument in arguments) for at in members}
            if max(lanes) >= len(lanes):
                self.events.add("lane function under divergence")
            results += arithmetic.across_lanes(name, type, width, lanes)
        return results

    def call(self, function: s.Function, arguments: tuple[s.Expression, ...], threads: Threads) -> list[Any]:
        caller = self.frame
        if caller.depth == _DEEPEST_CALL:
            raise Undefined("a recursion may never end")
        passed = [
            self.place(argument, threads) if parameter.reference else self.value_as(parameter.type, argument, threads)
            for parameter, argument in zip(function.parameters, arguments, strict=True)
        ]
        self.events.add("noinline call" if function.noinline else "call")
        self.events.add(function.form)
        if caller.depth and function.name in self.recursive:
            self.events.add("recursion")
        self.frame = frame = _Frame(caller.depth + 1)
        for parameter, values in zip(function.parameters, passed, strict=True):
            if parameter.reference:
                self.events.add("reference argument")
                frame.variables[parameter.name] = dict(zip(threads, values, strict=True))
            else:
                self.declare(parameter.name, parameter.type, threads, values)
        self.block(function.body, threads)
        self.frame = caller
        if len(frame.results) < len(threads):
            raise Undefined("a function returns nothing")
        return [frame.results[thread] for thread in threads]


def _open(type: s.Type) -> Any:
    return (OPEN,) * type.length if isinstance(type, s.Vector) else OPEN


def _converted(old: s.Scalar, new: s.Scalar, values: list[Any]) -> list[Any]:
    if old != new and (isinstance(old, s.Real) or isinstance(new, s.Real)):
        return [value if value is OPEN else rounding.converted(old, new, value) for value in values]
    return where_known(lambda known: arithmetic.converted(known, old, new), values)


def _by_component(type: s.Type, function: Callable[..., list[Any]], *arguments: list[Any]) -> list[Any]:
    if isinstance(type, s.Vector):
        return _rows([function(*each) for each in zip(*map(_columns, arguments), strict=True)])
    return function(*arguments)


def _columns(rows: list[tuple[Any, ...]]) -> list[list[Any]]:
    return [list(column) for column in zip(*rows, strict=True)]


def _rows(columns: list[list[Any]]) -> list[tuple[Any, ...]]:
    return list(zip(*columns, strict=True))
