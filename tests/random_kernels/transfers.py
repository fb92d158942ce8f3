"""Random statements that move runs of elements, in the patterns of real kernels.

Each has buffers of its own, which therefore end exactly where its accesses do, or too soon.
"""

from collections.abc import Callable
from typing import NamedTuple

from tests.random_kernels import syntax as s
from tests.random_kernels.layout import layout_of
from tests.random_kernels.safe import element, lift, member, moved, test
from tests.random_kernels.scope import Scope
from tests.random_kernels.statements import DIGEST, Kinds, Made, Statements, declare

_NARROW = (s.CHAR, s.UCHAR, s.UCHAR, s.SHORT, s.USHORT)
_SCALARS = (*_NARROW, s.INT, s.UINT, s.LONG, s.ULONG, s.HALF, s.HALF, s.FLOAT, s.FLOAT, s.BFLOAT)
_MOST_TILE_BYTES = 12_000


class Run(NamedTuple):
    """The elements that a thread reads or writes."""

    place: Callable[[s.Expression], s.Expression]
    setup: tuple[s.Statement, ...] = ()


class Transfers(Statements):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.strays = self.theme == "memory" and self.chance(0.25)

    def kinds(self, scope: Scope) -> Kinds:
        weight = (100 if self.theme == "memory" else 0.7) * (bool(scope.outputs) and not scope.own_element)
        room = sum(tile.length * layout_of(tile.element).size for tile in self.tiles) < _MOST_TILE_BYTES
        return super().kinds(scope) | {
            self.transfer: weight * self.has_room_for(8 if scope.result else 2),
            self.long_row: weight / 5 * self.has_room_for(10 if scope.result else 4),
            self.staged_transfer: weight / 6 * (scope.converged and room),
            self.simdgroup_exchange: 2 * (scope.together and scope.lanes and bool(scope.outputs) and room),
        }

    def element_type(self) -> s.Type:
        scalar = self.pick(*_SCALARS)
        if self.chance(0.6):
            return scalar
        if self.chance(0.2):
            return self.struct
        vector = s.Vector(scalar, self.pick(2, 3, 4, 4), packed=scalar.bits < 64 and self.chance(0.35))
        if self.chance(0.25):
            parts = self.random.sample([self.pick(*_NARROW), self.pick(*_SCALARS), vector, s.Array(scalar, 2)], 3)
            return s.Struct(self.fresh("Packed", scalar).name, tuple(zip("abc", parts, strict=True)), packed=True)
        return vector

    def owner(self) -> s.Expression:
        """A number that no other thread has."""
        start = self.op("*", self.group, self.largest_group)
        by_lane = self.op("+", start, self.op("+", self.op("*", self.simdgroup, self.width), self.lane))
        owner = self.pick(
            self.id, self.id, self.id, self.op("+", start, self.lid), by_lane if self.uses_lanes else self.id
        )
        return (
            self.cast(self.pick(s.UINT, s.UINT, s.INT, s.ULONG, s.LONG, s.SHORT), owner) if self.chance(0.5) else owner
        )

    def pattern(self, scope: Scope, count: int, writes: bool) -> tuple[s.Expression, s.Expression]:
        """Where a thread's run starts, and its step. Threads that write have no element in common."""
        op, pick, owner = self.op, self.pick, self.owner()
        last, one, parts = self.span(owner)[1], lift(1), pick(2, 4, 4, 4, 8, 16)
        high, low = pick(
            (op("/", owner, parts), op("%", owner, parts)),
            (op(">>", owner, parts.bit_length() - 1), op("&", owner, parts - 1)),
        )
        step = pick(1, 2, 2, 3, 4)

        def pitch(least: int) -> s.Expression | int:
            return pick(least, least + pick(1, 2, 4, 13), op("*", self.few, least), op("+", self.few, least - 1))

        def image() -> tuple[s.Expression, s.Expression]:
            row = self.flattened(self.gid[1:], self.extent[1:]) if self.dimensions > 1 else lift(1)
            return op("+", op("*", row, pitch(self.dispatch.grid[0] * count)), op("*", self.gid[0], count)), one

        options = {
            "runs": lambda: (op("*", owner, count), one),
            "runs at an offset": lambda: (op("+", op("*", owner, count), pick(1, 3, self.edge)), one),
            "gaps": lambda: (op("*", owner, count * step + pick(0, 1, 2, 5)), lift(step)),
            "rows": lambda: (op("*", owner, pitch(count)), one),
            "run-time step": lambda: (op("*", op("*", owner, count), self.few), self.few),
            "planes": lambda: (owner, lift(pitch(last + 1))),
            "split into rows": lambda: (op("+", op("*", high, pitch(parts * count)), op("*", low, count)), one),
            "split and interleaved": lambda: (op("+", op("*", high, pitch(parts * count)), low), lift(parts)),
            "split and transposed": lambda: (
                op("+", op("*", low, (last // parts + 1) * count), op("*", high, count)),
                one,
            ),
            "backwards": lambda: (op("*", op("-", last, owner), count), one),
            "image": image,
        }
        if not writes:
            options["overlapping"] = lambda: (op("*", owner, pick(1, 1, 2)), pick(one, one, self.few))
            options["shared"] = lambda: (op("*", pick(high, low), pitch(count)), one)
            options["any"] = lambda: (self.address(scope), one)
        name = pick(*options)
        start, step = options[name]()
        return self.mark(f"{'store' if writes else 'load'}: {name}", s.Cast(start.type, start)), step

    def wrapping(self, limit: int, writes: bool) -> Callable[[s.Expression], s.Expression]:
        """A map of the indices below the limit that breaks their pattern somewhere."""
        op, cast = self.op, self.cast
        options = {
            "remainder": lambda index: op("%", op("+", index, self.bound), limit),
            "mask": lambda index: op("&", op("+", cast(s.UINT, index), self.huge), (1 << limit.bit_length()) - 1),
            "xor": lambda index: op("^", index, 5),
        }
        if limit <= 256 or not writes:
            options["narrowed"] = lambda index: cast(s.UCHAR, op("+", index, 230))
        if not writes:
            options["limited"] = lambda index: self.function("min", cast(s.UINT, index), self.bound)
        name = self.pick(*options)
        return lambda index: self.mark(f"wrap: {name}", options[name](index))

    def run(self, scope: Scope, type: s.Type, count: int, writes: bool) -> Run:
        op, space = self.op, "device" if writes or self.chance(0.85) else "constant"
        name, const = self.fresh("to" if writes else "from", type).name, not writes and space == "device"
        if isinstance(type, s.Scalar) and self.chance(0.15):
            return self.run_in_blocks(name, s.Pointer(type, space, const), count)
        start, step = self.pattern(scope, count, writes)
        limit = self.span(op("+", start, op("*", step, count - 1)))[1] + 1
        stray = self.strays and self.chance(0.7)
        length = max(1, self.pick(limit - 1, limit - self.small(1, 20), self.small(0, limit))) if stray else None
        pointer = self.view(name, s.Pointer(type, space, const), length)
        if stray and self.chance(0.4):
            signed = self.cast(self.pick(s.INT, s.INT, s.LONG), start)
            start = self.mark("stray: before the start", op("-", signed, self.cast(s.INT, self.pick(1, 5, self.edge))))
            step = self.cast(s.INT, step)
            if self.chance(0.3):  # The first threads' indices wrap, and lie far beyond the end.
                return Run(lambda at: element(pointer, op("+", self.cast(s.UINT, start), op("*", step, at))))
            return Run(lambda at: element(pointer, op("+", start, op("*", step, self.cast(s.INT, at)))))

        def offset(at: s.Expression) -> s.Expression:
            return at if step == lift(1) else op("*", at, step)

        if self.chance(0.2):
            wrap = self.wrapping(limit, writes)
            return Run(lambda at: element(pointer, wrap(op("+", start, offset(at)))))
        if self.chance(0.4):
            row = self.fresh("row", pointer.type)
            return Run(lambda at: element(row, offset(at)), (declare(row, moved(pointer, start)),))
        return Run(lambda at: element(pointer, op("+", start, offset(at))))

    def view(self, name: str, type: s.Pointer, length: int | None) -> s.Expression:
        """A new buffer, or one of narrower elements that is cast."""
        wanted, stored = type.element, type.element
        if isinstance(wanted, s.Vector) and (wanted.packed or wanted.length != 3) and self.chance(0.5):
            stored = wanted.element
        if isinstance(stored, s.Scalar) and not stored.floating and stored.bits > 8 and self.chance(0.3):
            stored = self.pick(*(narrow for narrow in _NARROW if narrow.bits < stored.bits))
        size, own = layout_of(wanted), layout_of(stored).size
        length = length and length * size.size // own
        buffer = self.buffer(name, s.Pointer(stored, type.space, type.const), length=length)
        if stored == wanted:
            return buffer
        skipped = 0 if length else self.pick(0, 1, 3) * size.alignment // own
        return self.mark("view: cast", s.Cast(type, moved(buffer, skipped)))

    def run_in_blocks(self, name: str, pointer: s.Pointer, count: int) -> Run:
        """A few threads share the array in a struct, as they do a block of quantised weights."""
        parts, owner = self.pick(1, 2, 4, 4, 8), self.owner()
        fields = (
            ("scale", self.pick(s.HALF, s.HALF, s.UCHAR, s.FLOAT)),
            ("values", s.Array(pointer.element, parts * count)),
        )
        struct = s.Struct(f"Block_{name}", fields)
        length = self.small(1, self.threads // parts + 1) if self.strays else None
        buffer = self.buffer(name, s.Pointer(struct, pointer.space, pointer.const), length=length)
        block = self.mark("view: blocks", element(buffer, self.op("/", owner, parts)))
        start = self.op("*", self.op("%", owner, parts), count)
        setup = (self.mix(member(block, 0)),) * self.chance(0.6)
        return Run(lambda at: element(member(block, 1), self.op("+", start, at)), setup)

    def each(self, count: int, body: Callable[[s.Expression], list[s.Statement]]) -> list[s.Statement]:
        """The body for each number below the count, or for some of them."""
        if count <= 4 and self.chance(0.6):
            order = self.pick(range(count), range(count), self.random.sample(range(count), self.small(1, count)))
            return [statement for at in order for statement in body(lift(at))]
        at = self.known(self.fresh("i", self.pick(s.INT, s.INT, s.UINT, s.SHORT, s.ULONG)), 0, count - 1)
        ends = {
            "constant": lambda: lift(count),
            "uniform": lambda: self.function("min", self.cast(s.INT, self.pick(self.edge, self.bound)), count),
            "divergent": lambda: self.op("-", count, self.cast(s.INT, self.op("%", self.id, min(count, 3)))),
        }
        name = self.pick(*ends, "constant")
        return [self.mark(f"run: {name} length", self.counted(at, ends[name](), tuple(body(at))))]

    def converted(self, type: s.Type, value: s.Expression) -> s.Expression:
        return value if value.type == type else self.storable(type, value)

    def made_up(self, type: s.Type, salt: s.Expression) -> s.Expression:
        if isinstance(type, s.Scalar):
            return self.storable(type, self.op("+", self.op("*", DIGEST, self.small(1, 99)), salt))
        return s.Construct(type, tuple(self.made_up(part, salt) for part in s.parts_of(type)))

    def transfer(self, scope: Scope) -> Made:
        type = self.element_type()
        count = self.pick(1, 1, 2, 2, 3, 4, 4, *((5, 8, 8, 16) if isinstance(type, s.Scalar) else ()))
        kind = self.pick("read", "fill", "copy", "copy", "update", "load all and then store")
        other = self.pick(type, self.pick(*_SCALARS)) if isinstance(type, s.Scalar) else type
        source, target = self.run(scope, other, count, writes=False), self.run(scope, type, count, writes=True)

        def update(at: s.Expression) -> list[s.Statement]:
            return [*self.observed(target.place(at)), *copy(at)]

        def copy(at: s.Expression) -> list[s.Statement]:
            return [s.Assign(target.place(at), self.converted(type, source.place(at)))]

        if kind == "read":
            body = [*source.setup, *self.each(count, lambda at: self.observed(source.place(at)))]
        elif kind == "fill":
            body = [*target.setup, *self.each(count, lambda at: [s.Assign(target.place(at), self.made_up(type, at))])]
        elif kind in ("copy", "update"):
            body = [*source.setup, *target.setup, *self.each(count, copy if kind == "copy" else update)]
        else:
            held, at = self.fresh("v", s.Array(type, count)), self.known(self.fresh("i", s.INT), 0, count - 1)
            load = self.counted(at, count, (s.Assign(element(held, at), self.converted(type, source.place(at))),))
            stores = self.each(
                count, lambda at: [s.Assign(target.place(at), element(held, self.op("-", count - 1, at)))]
            )
            body = [*source.setup, *target.setup, declare(held, None), load, *stores]
        self.mark(f"transfer: {kind}", body[-1])
        if isinstance(type, s.Struct) and type.packed:
            self.mark("view: packed struct", body[-1])
        mask = self.pick(None, None, test("<", self.id, self.bound), self.bound_test(scope), self.condition(scope, 0))
        return [s.If(mask, tuple(body))] if mask else body, scope

    def long_row(self, scope: Scope) -> Made:
        """A loop along a row whose place and length are loaded, as in a sparse matrix, or along one that is written."""
        op, longest = self.op, self.pick(14, 17, 23)

        def array(prefix: str, type: s.Scalar, const: bool = True, length: int | None = None) -> s.Expression:
            return self.buffer(self.fresh(prefix, type).name, s.Pointer(type, "device", const), length=length)

        at = self.known(self.fresh("i", self.pick(s.INT, s.UINT, s.UINT, s.LONG)), 0, longest - 1)
        length, start = (self.known(self.fresh("k", at.type), 0, longest) for _ in range(2))
        loaded = self.cast(s.UINT, element(array("sizes", s.UINT), self.id))
        setup = [
            declare(name, self.cast(at.type, op("%", value, longest + 1)))
            for name, value in ((length, loaded), (start, op(">>", loaded, 8)))
        ]
        values = array("from", self.pick(*_NARROW, s.INT), length=longest if self.strays else None)
        value, kind = element(values, op("+", start, at)), self.pick("sparse", "looked up", "written")
        body = [self.mix(element(array("from", s.INT), op("&", value, 15)) if kind == "looked up" else value)]
        if kind == "written":
            target = element(array("to", s.UINT, const=False), op("+", op("*", self.id, longest), at))
            body.append(s.Assign(target, DIGEST))
        return [*setup, self.mark(f"long row: {kind}", self.counted(at, length, tuple(body)))], scope

    def filled_tile(self, type: s.Type, count: int) -> s.Name:
        """It has `count` elements for each thread, and is written before any thread can return."""
        tile = self.tile(self.fresh("stage", type).name, type, self.largest_group * count)
        at = self.known(self.fresh("i", s.INT), 0, count - 1)
        fill = s.Assign(element(tile, self.flattened([at, self.lid], [count])), _constant(type))
        self.prologue += [self.counted(at, count, (fill,)), self.barrier]
        return tile

    def staged_transfer(self, scope: Scope) -> Made:
        type, op, lid = self.element_type(), self.op, self.lid
        count = self.pick(*(count for count in (1, 2, 3, 4, 8) if count == 1 or count * layout_of(type).size <= 32))
        tile, parts = self.filled_tile(type, count), self.pick(2, 4, 8)
        orders = [
            lambda at: op("+", op("*", lid, count), at),
            lambda at: op("+", op("*", at, self.size), lid),
            lambda at: op("+", op("*", op("-", op("-", self.size, 1), lid), count), at),
        ]
        written = self.pick(*orders)
        read = self.pick(*orders, *(lambda at, by=by: op("+", op("*", op(by, lid, parts), count), at) for by in "/%"))
        stores = self.each(count, lambda at: [s.Assign(element(tile, written(at)), self.made_up(type, at))])
        loads = self.each(count, lambda at: self.observed(element(tile, read(at))))
        self.mark("transfer: through threadgroup memory", stores[0])
        return [self.barrier, *stores, self.barrier, *loads], scope

    def simdgroup_exchange(self, scope: Scope) -> Made:
        type, op, lane = self.pick(*_SCALARS), self.op, self.lane
        tile, wait = self.filled_tile(type, 1), s.Barrier(("threadgroup",), "simdgroup")
        other = self.pick(
            op("^", lane, self.small(1, 31)), op("/", lane, 2), op("%", op("+", lane, self.few), self.width)
        )
        index = self.cast(s.UINT, op("+", op("*", self.simdgroup, self.width), other))
        read = element(tile, self.function("min", index, op("-", self.size, 1)))
        return [wait, s.Assign(element(tile, self.lid), self.made_up(type, lane)), wait, self.mix(read)], scope


def _constant(type: s.Type) -> s.Expression:
    return (
        s.Const(type, 7) if isinstance(type, s.Scalar) else s.Construct(type, tuple(map(_constant, s.parts_of(type))))
    )
