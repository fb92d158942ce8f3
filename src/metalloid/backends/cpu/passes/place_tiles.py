"""Keeps SIMD-group matrices in the gang's frame, where a routine multiplies them in place.

A few tiles fill all of a processor's registers, and the routine reads its factors by broadcasting loads, so memory is
the best place for them. An accumulator stays in one slot for as long as it lives, across loops and barriers.

It runs on linearised code, in which all lanes take the same path.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import count
from typing import NamedTuple

from metalloid.ir import ops
from metalloid.ir.builder import Builder
from metalloid.ir.cfg import Graph
from metalloid.ir.model import Block, Function, Instruction, Value
from metalloid.ir.types import FLOAT, VOID, Type, struct
from metalloid.passes.cse_and_dce import remove_unused

TILE_BYTES = 256
_ON_SLOTS = (ops.TILE_PUT, ops.TILE_GET, ops.TILE_ACCUMULATE)

Tile = Instruction
"""A product, or the first of the two phis that hold a tile's elements."""
Place = tuple[Block, int]


def place_tiles(function: Function) -> int:
    """Returns the bytes of the slots, which start the function's saved values."""
    if not any(instruction.op == ops.TILE_MULTIPLY for instruction in function.instructions()):
        return 0
    accumulators = _Accumulators(function)
    for block in accumulators.graph.order:
        _Placer(block, accumulators).run()
    for block in accumulators.graph.order:
        block.instructions = [each for each in block.instructions if each not in accumulators.elements]
    remove_unused(function)
    return _number_slots(accumulators.graph.order) * TILE_BYTES


class LoadedPair(NamedTuple):
    load: Instruction
    number: int
    """Of the pair, among those that the load gives."""
    type: Type


def loaded_pair(elements: Sequence[Value]) -> LoadedPair | None:
    """Where a tile's two elements come from, if one load gives them, in that order, as float or half."""
    sources = [each.value if isinstance(each, Instruction) and each.op == "fpext" else each for each in elements]
    first, second = sources
    if not (isinstance(first, Instruction) and isinstance(second, Instruction)) or first.type is not second.type:
        return None
    if not first.op == second.op == "extractvalue" or (load := first.aggregate) is not second.aggregate:
        return None
    number, is_odd = divmod(int(first.detail[0]), 2)
    if (
        not isinstance(load, Instruction)
        or load.op != ops.LOAD_GROUP
        or is_odd
        or int(second.detail[0]) != 2 * number + 1
    ):
        return None
    return LoadedPair(load, number, first.type)


class _Accumulators:
    """Finds the tiles that follow from each other through phis and products, and can share a slot."""

    def __init__(self, function: Function) -> None:
        self.graph = Graph(function.blocks[0])
        self.places = {each: (block, at) for block in self.graph.order for at, each in enumerate(block.instructions)}
        products = [each for each in self.places if each.op == ops.TILE_MULTIPLY]
        self.slots: dict[Tile, Hashable] = {product: product for product in products}
        self.elements: dict[Value, tuple[Tile, int]] = {
            each: (each.aggregate, int(each.detail[0]))
            for each in self.places
            if each.op == "extractvalue" and isinstance(each.aggregate, Instruction) and each.aggregate in self.slots
        }
        self.partners: dict[Tile, Instruction] = {}
        """The second phi of each first one."""
        families, uses = self._find_families(products), self._find_uses()
        for family in families:
            if self._fits_one_slot(family, uses):
                self.slots |= dict.fromkeys(family, family[0])
            else:
                for phi in (tile for tile in family if tile in self.partners):
                    del self.slots[phi], self.elements[phi], self.elements[self.partners.pop(phi)]

    def tile_of(self, pair: Sequence[Value]) -> Tile | None:
        tile, _ = self.elements.get(pair[0], (None, 0))
        return tile if [self.elements.get(each) for each in pair] == [(tile, 0), (tile, 1)] else None

    def sources(self, tile: Tile) -> list[tuple[Block, Sequence[Value]]]:
        """What a tile starts from, and in which block."""
        if tile not in self.partners:
            return [(self.places[tile][0], tile.addend)]
        return [(block, (tile.incoming(block), self.partners[tile].incoming(block))) for block in tile.targets]

    def _find_families(self, products: list[Tile]) -> list[list[Tile]]:
        families = {product: [product] for product in products}
        unvisited = list(products)
        while unvisited:
            for _, pair in self.sources(tile := unvisited.pop()):
                if phi := self._claim_phis(*pair):
                    families[phi] = [phi]
                    unvisited.append(phi)
                if (source := self.tile_of(pair)) and families[source] is not families[tile]:
                    small, large = sorted((families[source], families[tile]), key=len)
                    large += small
                    families |= dict.fromkeys(small, large)
        return list({id(family): family for family in families.values()}.values())

    def _find_uses(self) -> dict[Tile, list[Place]]:
        """A phi uses a value at the end of the block that it comes from."""
        uses: dict[Tile, list[Place]] = defaultdict(list)
        for user, place in self.places.items():
            for number, operand in enumerate(user.operands):
                if operand in self.elements:
                    at = self.places[user.targets[number].terminator] if user.op == "phi" else place
                    uses[self.elements[operand][0]].append(at)
        return uses

    def _claim_phis(self, first: Value, second: Value) -> Tile | None:
        if not (isinstance(first, Instruction) and isinstance(second, Instruction)) or first is second:
            return None
        are_free = first.op == second.op == "phi" and first not in self.elements and second not in self.elements
        if not are_free or self.places[first][0] is not self.places[second][0]:
            return None
        self.elements |= {first: (first, 0), second: (first, 1)}
        self.partners[first], self.slots[first] = second, first
        return first

    def _fits_one_slot(self, family: list[Tile], uses: dict[Tile, list[Place]]) -> bool:
        """Whether, on the way back from each use of a tile, the first write to the slot is that tile's own."""
        writes: dict[Block, list[tuple[int, Tile | None]]] = defaultdict(list)
        for tile in family:
            block, at = self.places[tile]
            writes[block].append((at, tile))
            for before, pair in self.sources(tile) if tile in self.partners else ():
                if self.tile_of(pair) is None:
                    if len(before.successors) > 1:
                        return False
                    writes[before].append((len(before.instructions) - 1, None))
        if any(sum(tile in self.partners for _, tile in each) > 1 for each in writes.values()):
            return False
        for tile in family:
            unvisited, seen = list(uses[tile]), set()
            while unvisited:
                block, end = unvisited.pop()
                earlier = [write for write in writes.get(block, ()) if write[0] < end]
                if earlier and max(earlier, key=lambda write: write[0])[1] is not tile:
                    return False
                for before in () if earlier else self.graph.predecessors[block]:
                    if before not in seen:
                        seen.add(before)
                        unvisited.append((before, len(before.instructions)))
        return True


class _Placer:
    """Rewrites one block."""

    def __init__(self, block: Block, accumulators: _Accumulators) -> None:
        self.block = block
        self.accumulators = accumulators
        self.builder = Builder(block)
        self.fetched: dict[Tile, list[Value]] = {}
        self.factors: dict[tuple[Value, ...], Hashable] = {}

    def run(self) -> None:
        block, accumulators = self.block, self.accumulators
        phis = block.phis
        *body, terminator = block.instructions[len(phis) :]
        block.instructions = phis
        for instruction in body:
            self.builder.site = instruction.site
            if instruction.op == ops.TILE_MULTIPLY:
                self.multiply(instruction)
            elif instruction not in accumulators.elements:
                instruction.operands = [*map(self.element, instruction.operands)]
                block.instructions.append(instruction)
        starts = []
        for phi in (phi for successor in dict.fromkeys(terminator.targets) for phi in successor.phis):
            if phi not in accumulators.elements:
                phi.operands[phi.targets.index(block)] = self.element(phi.incoming(block))
            elif phi in accumulators.partners:
                pair = phi.incoming(block), accumulators.partners[phi].incoming(block)
                if accumulators.tile_of(pair) is None:
                    starts.append((accumulators.slots[phi], [*map(self.element, pair)]))
        for slot, elements in starts:
            self.builder.append(ops.TILE_PUT, VOID, *elements, detail=(slot,))
        block.instructions.append(terminator)

    def multiply(self, product: Tile) -> None:
        accumulators, slot = self.accumulators, self.accumulators.slots[product]
        factors, c = (self.factor(product.left_factor), self.factor(product.right_factor)), product.addend
        if (before := accumulators.tile_of(c)) is None or accumulators.slots[before] is not slot:
            self.put(slot, c)
        self.builder.append(ops.TILE_ACCUMULATE, detail=(slot, *factors))

    def factor(self, pair: Sequence[Value]) -> Hashable:
        if tuple(pair) not in self.factors:
            self.factors[tuple(pair)] = slot = object()
            self.put(slot, pair)
        return self.factors[tuple(pair)]

    def put(self, slot: Hashable, pair: Sequence[Value]) -> None:
        if (source := loaded_pair(pair)) and not source.load.flags:
            source.load.flags = ("paired",)
        self.builder.append(ops.TILE_PUT, VOID, *[*map(self.element, pair)], detail=(slot,))

    def element(self, value: Value) -> Value:
        """The value itself, unless it lives in a slot."""
        if value not in self.accumulators.elements:
            return value
        tile, number = self.accumulators.elements[value]
        if tile not in self.fetched:
            both = self.builder.append(ops.TILE_GET, struct(FLOAT, FLOAT), detail=(self.accumulators.slots[tile],))
            self.fetched[tile] = [self.builder.append("extractvalue", FLOAT, both, detail=(at,)) for at in (0, 1)]
        return self.fetched[tile][number]


def _number_slots(blocks: list[Block]) -> int:
    """A slot that lives within one block gives its number to the next, so that few are in the cache."""
    mentions: dict[Hashable, list[tuple[Block, Instruction]]] = defaultdict(list)
    for block in blocks:
        for instruction in block.instructions:
            for slot in instruction.detail if instruction.op in _ON_SLOTS else ():
                mentions[slot].append((block, instruction))
    fresh, numbers, free = count(), dict[Hashable, int](), list[int]()
    is_brief = {
        slot: each[0][1].op == ops.TILE_PUT and all(block is each[0][0] for block, _ in each)
        for slot, each in mentions.items()
    }
    for instruction in (each for block in blocks for each in block.instructions if each.op in _ON_SLOTS):
        slots = instruction.detail
        for slot in slots:
            if slot not in numbers:
                numbers[slot] = free.pop() if free and is_brief[slot] else next(fresh)
        instruction.detail = tuple(numbers[slot] for slot in slots)
        free += (
            numbers[slot] for slot in dict.fromkeys(slots) if is_brief[slot] and mentions[slot][-1][1] is instruction
        )
    return next(fresh)
