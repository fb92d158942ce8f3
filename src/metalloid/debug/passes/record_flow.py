"""Makes the events from which the flow of values can be followed afterwards, and the graph that goes with them.

A node is a value whose sources only a run can tell, such as a load or a phi, or one that a variable holds. The
arithmetic between nodes becomes edges. They know each byte's sources, so a copy of a word keeps its halves apart.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from operator import or_

from metalloid.check.passes.context import Additions, as_bits
from metalloid.debug.probes import Edge, Probe
from metalloid.debug.state import BYTES, Kind, Route
from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph
from metalloid.ir.model import TRUE, Constant, Function, Instruction, Module, Value, constant
from metalloid.ir.types import FLOAT, I1, I32, VOID

Bytes = tuple[int, ...]
"""For each byte of a value, a bit for each byte of a source that it depends on."""

_SAME_BYTES = frozenset({"bitcast", "freeze", "trunc", "zext", "and", "or", "xor"})
_SCANS = {"reduce": Route.ALL, "inclusive": Route.UP_TO, "exclusive": Route.BELOW}
_UPDATES = {"min": "llvm.smin", "max": "llvm.smax", "umin": "llvm.umin", "umax": "llvm.umax"}
_UPDATES |= {"fmin": "llvm.minnum", "fmax": "llvm.maxnum"}
_REPLACING = ("store", "xchg", "cmpxchg")


@dataclass
class Flow:
    probes: list[Probe]
    slots: int
    nodes: int


def watch_stores(function: Function) -> None:
    """For `native/writers.c`."""
    additions = Additions(function)
    for each in function.instructions():
        is_local = each.op in ops.ACCESSES and isinstance(each.object, Instruction) and each.object.op == ops.LOCAL
        if each.op in (ops.STORE, ops.ATOMIC) and not is_local:
            builder = additions.after(each)
            size = each.accessed_type.size
            builder.append(ops.EVENT, VOID, _has_written(builder, each), each.object, each.offset, detail=size)
    additions.apply()


def record_flow(module: Module, probes: list[Probe], width: int) -> Flow:
    slots = max((each.detail + 1 for each in module.instructions() if each.op in (ops.PUT, ops.GET)), default=0)
    flow = Flow(probes, slots, slots)
    for function in module.functions:
        _Recorder(function, flow, width).run()
    return flow


def _has_written(builder: Builder, access: Instruction) -> Value:
    if access.detail == "cmpxchg":
        return builder.compare("eq", access, access.expected)
    return constant(I1, access.detail != "load")


def _new_value(builder: Builder, atomic: Instruction) -> Value:
    if atomic.detail in ("load", *_REPLACING):
        return atomic if atomic.detail == "load" else atomic.value
    type_ = FLOAT if atomic.detail.startswith("f") else atomic.type
    return builder.binary(
        _UPDATES.get(atomic.detail, atomic.detail), *(builder.bitcast(each, type_) for each in (atomic, atomic.value))
    )


def _size(value: Value) -> int:
    return min(value.type.size, BYTES)


def _same(value: Value) -> Bytes:
    return tuple(1 << byte for byte in range(_size(value)))


def _mixed(value: Value, size: int = BYTES) -> Bytes:
    return ((1 << _size(value)) - 1,) * size


@cache
def _compose(outer: Bytes, inner: Bytes) -> Bytes:
    return tuple(reduce(or_, (each for byte, each in enumerate(inner) if bits >> byte & 1), 0) for bits in outer)


def _operands(instruction: Instruction) -> Iterator[tuple[Value, Bytes]]:
    op, size = instruction.op, _size(instruction)
    for operand in instruction.arguments if op == ops.DERIVED else instruction.operands:
        last = instruction.operands[-1]
        if max(operand.type.size, instruction.type.size) > BYTES:
            yield operand, _mixed(operand, size)
        elif op in ("shl", "lshr") and isinstance(last, Constant):
            moved = (
                0xFF << 8 * byte >> last.bits if op == "shl" else 0xFF << 8 * byte << last.bits for byte in range(size)
            )
            yield operand, tuple(sum(bool(bits >> 8 * byte & 0xFF) << byte for byte in range(size)) for bits in moved)
        elif op == "and" and isinstance(last, Constant):
            yield operand, tuple(bool(last.bits >> 8 * byte & 0xFF) << byte for byte in range(size))
        else:
            yield operand, _same(operand)[:size] if op in _SAME_BYTES else _mixed(operand, size)


class _Recorder:
    def __init__(self, function: Function, flow: Flow, width: int) -> None:
        self.function, self.flow, self.width = function, flow, width
        self.additions, self.graph = Additions(function), Graph(function.blocks[0])
        self.homes = {each: block for block in function.blocks for each in block.instructions}
        self.named: dict[Value, Instruction] = {}
        """The values that variables are assigned, each with the note that follows it."""
        for note in (each for each in self.homes if each.op == ops.NOTE):
            for value in self.assigned(note):
                if isinstance(value, Instruction) and self.homes[value] is self.homes[note]:
                    self.named.setdefault(value, note)
        self.sources: dict[Value, dict[Instruction, Bytes]] = {}
        self.numbers: dict[Instruction, int] = {}
        self.waiting: list[list[Instruction]] = []
        self.elements = {(each.aggregate, each.detail[0]): each for each in self.homes if each.op == "extractvalue"}

    def run(self) -> None:
        """Blocks are in reverse postorder. Only the nodes that something is made from get an event."""
        for each in self.homes:
            is_node = not each.op.is_pure or each.op in ("select", "extractvalue") or each in self.named
            self.sources[each] = {each: _same(each)} if is_node else self.through(_operands(each))
        for each in self.homes:
            if each.op == ops.NOTE:
                own = ((at, value) for at, value in enumerate(self.assigned(each)) if self.named.get(value) is each)
                edges = tuple(edge for at, value in own for edge in self.edges(value, _same(value), output=at))
                self.event(self.additions.after(each), self.flow.probes[each.mark]._replace(edges=edges), *each.payload)
            elif each.op == ops.STORE:
                self.access(each, range(0))
            elif each.op == ops.ATOMIC:
                self.number(each)
            elif each.op == ops.PUT:
                self.compute(each, range(each.detail, each.detail + 1), self.edges(each.value, _same(each.value)))
            elif each.op == ops.ENTER:
                self.event(self.additions.before(each), Probe(Kind.CALL))
                self.event(self.additions.after(each), Probe(Kind.RETURN))
        while self.waiting:
            together = self.waiting.pop()
            first = self.numbers[together[0]]
            self.record(together, range(first, first + len(together)))
        self.additions.apply()

    def assigned(self, note: Instruction) -> list[Value]:
        """For a pointer it is the offset, which accesses use, and not the word that is packed for the note."""
        pairs = zip(note.payload, self.flow.probes[note.mark].leaves, strict=True)
        return [
            value.left if leaf.is_pointer and isinstance(value, Instruction) and value.op in ("add", "sub") else value
            for value, leaf in pairs
        ]

    def through(self, operands: Iterable[tuple[Value, Bytes]]) -> dict[Instruction, Bytes]:
        found: dict[Instruction, Bytes] = {}
        for operand, outer in operands:
            for source, inner in self.sources.get(operand, {}).items():
                if any(bytes_ := (*_compose(outer, inner), *[0] * (BYTES - len(outer)))):
                    found[source] = tuple(map(or_, found[source], bytes_)) if source in found else bytes_
        return found

    def number(self, node: Instruction) -> int:
        """The phis of a block have one event, and so have the elements of a product of matrices."""
        if node not in self.numbers:
            together = self.homes[node].phis if node.op == "phi" else [node]
            if node.op == "extractvalue":
                together = [each for at in (0, 1) if (each := self.elements.get((node.aggregate, at)))]
            self.numbers |= {each: number for number, each in enumerate(together, self.flow.nodes)}
            self.flow.nodes += len(together)
            self.waiting.append(together)
        return self.numbers[node]

    def edges(
        self,
        value: Value,
        bytes_: Bytes | None = None,
        route: Route = Route.SAME,
        choice: int = 0,
        output: int = 0,
        steers: bool = False,
    ) -> list[Edge]:
        return [
            Edge(output, self.number(source), route, choice, steers, int.from_bytes(each, "little"))
            for source, each in self.through([(value, bytes_ or _mixed(value))]).items()
        ]

    def record(self, together: list[Instruction], nodes: range) -> None:
        node = together[0]
        if node.op in ops.ACCESSES:
            self.access(node, nodes)
        elif node.op == "phi":
            self.phis(together, nodes)
        elif node.op == "extractvalue":
            product = node.aggregate
            assert isinstance(product, Instruction)
            edges = []
            for output, at in enumerate(each.detail[0] for each in together):
                parts = [(each, Route.ROW) for each in product.left_factor]
                parts += [(product.right_factor[at], Route.COLUMN), (product.addend[at], Route.SAME)]
                edges += [edge for each, route in parts for edge in self.edges(each, None, route, 0, output)]
            self.compute(product, nodes, edges)
        else:
            self.compute(node, nodes, *self.computation(node))

    def computation(self, node: Instruction) -> tuple[list[Edge], Value | None]:
        match node.op:
            case "select":
                sides = enumerate((node.no, node.yes))
                edges = [edge for choice, each in sides for edge in self.edges(each, _same(each), Route.CHOSEN, choice)]
                return edges + self.edges(node.condition, steers=True), node.condition
            case ops.SHUFFLE:
                moved = self.edges(node.value, _same(node), Route.SHUFFLED)
                return moved + self.edges(node.index, steers=True), node.index
            case ops.BALLOT:
                return self.edges(node.value, None, Route.ALL, self.width), None
            case ops.COMBINE:
                return self.edges(node.value, None, _SCANS[node.scan], 4 if node.in_quads else self.width), None
            case ops.GET:
                return [Edge(0, node.detail, Route.SAME, 0, False, int.from_bytes(_same(node), "little"))], None
        return [edge for operand, bytes_ in _operands(node) for edge in self.edges(operand, bytes_)], None

    def phis(self, phis: list[Instruction], nodes: range) -> None:
        entries = list(dict.fromkeys(phis[0].targets))
        way = self.additions.before(phis[0]).phi(
            [(each, constant(I32, entries.index(each))) for each in phis[0].targets]
        )
        edges = [
            edge
            for output, phi in enumerate(phis)
            for choice, entry in enumerate(entries)
            for edge in self.edges(phi.incoming(entry), _same(phi), Route.CHOSEN, choice, output)
        ]
        # The branches before a join choose its values. What ends a loop only says how often it goes round.
        home, last = self.homes[phis[0]], self.graph.dominator[self.homes[phis[0]]].terminator
        if last.operands and not any(self.graph.dominates(home, each) for each in entries):
            edges += [edge for at in range(len(phis)) for edge in self.edges(last.operands[0], output=at, steers=True)]
        self.compute(phis[-1], nodes, edges, way)

    def access(self, access: Instruction, nodes: range) -> None:
        builder, type_ = self.additions.after(access), access.accessed_type
        edges = self.edges(access.object, steers=True) + self.edges(access.offset, steers=True)
        words: list[Value] = [access if access.op == ops.LOAD else access.value]
        if access.op == ops.ATOMIC:
            words = [_new_value(builder, access), _has_written(builder, access)]
            edges += self.edges(access.value)
        elif access.op == ops.STORE:
            edges += self.edges(access.value, _same(access.value))
        kind = {ops.LOAD: Kind.LOAD, ops.STORE: Kind.STORE, ops.ATOMIC: Kind.ATOMIC}[access.op]
        probe = Probe(
            kind, access.site.place if access.site else None, words[0].type.text, nodes=nodes, edges=tuple(edges)
        )
        probe = probe._replace(size=type_.size, replaces=access.detail in _REPLACING)
        self.event(builder, probe, access.object, access.offset, *words)

    def compute(self, after: Instruction, nodes: range, edges: list[Edge], word: Value | None = None) -> None:
        probe = Probe(Kind.COMPUTE, nodes=nodes, edges=tuple(edges))
        self.event(self.additions.after(after), probe, *[word] if word else [])

    def event(self, builder: Builder, probe: Probe, *payload: Value) -> None:
        words = [as_bits(builder, each) for each in payload]
        builder.append(ops.EVENT, VOID, TRUE, *words, detail=len(self.flow.probes))
        self.flow.probes.append(probe._replace(words=len(words)))
