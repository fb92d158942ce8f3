"""Gathers products of 8x8 tiles into the larger ones that tensor cores take.

Two products in a row that add to one sum become a product twice as deep. Two with the same right factors become one
twice as tall.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from metalloid.ir import ops
from metalloid.ir.model import Constant, Function, Instruction, Value
from metalloid.ir.types import BFLOAT, HALF, Type

Chain = tuple[Instruction, ...]
"""Products, each of which adds to the one before."""


@dataclass(frozen=True, eq=False)
class Fusion:
    factors: Type
    """In which all the factors are exact."""
    chains: tuple[Chain, ...]
    """One for each eight rows of the result."""

    @property
    def products(self) -> list[Instruction]:
        return [product for chain in self.chains for product in chain]


def fuse_tiles(function: Function, deep_types: tuple[Type, ...]) -> list[Fusion]:
    """Every product is in one fusion, whose members now follow each other. Chains form only for `deep_types`."""
    uses = Counter(operand for instruction in function.instructions() for operand in instruction.operands)
    fusions = []
    for block in function.blocks:
        if any(instruction.op == ops.TILE_MULTIPLY for instruction in block.instructions):
            stretches, block.instructions = list(_stretches(block.instructions)), []
            for stretch in stretches:
                found = _pair(stretch, _chains(stretch, uses, deep_types))
                block.instructions += _gather(stretch, found)
                fusions += found
    return fusions


def _factor_type(product: Instruction) -> Type:
    """Kernels often widen halves into float matrices, and lose nothing if they are multiplied as halves."""

    def fits(value: Value, type_: Type) -> bool:
        if isinstance(value, Instruction):
            return value.op == "fpext" and value.value.type is type_
        return isinstance(value, Constant) and value.bits == 0

    factors = product.left_factor + product.right_factor
    narrow = (type_ for type_ in (HALF, BFLOAT) if all(fits(each, type_) for each in factors))
    return next(narrow, product.factor_type)


def _stretches(instructions: list[Instruction]) -> Iterator[list[Instruction]]:
    """Within each, only arithmetic needs a product, so products can be put off."""
    start = 0
    derived: set[Value] = set()
    for index, each in enumerate(instructions):
        needs_product = not derived.isdisjoint(each.operands)
        if each.op == ops.TILE_MULTIPLY or (needs_product and each.op.is_pure):
            derived.add(each)
        elif needs_product or each is instructions[-1]:
            yield instructions[start:index]
            start, derived = index, set()
    yield instructions[start:]


def _chains(stretch: list[Instruction], uses: Counter[Value], deep_types: tuple[Type, ...]) -> list[Chain]:
    chains: dict[Value, Chain] = {}
    """By their last product."""
    for product in (each for each in stretch if each.op == ops.TILE_MULTIPLY):
        earlier = chains.get(_sole_source(product, uses), ())
        type_ = _factor_type(product)
        if len(earlier) == 1 and type_ in deep_types and type_ is _factor_type(earlier[0]):
            chains[product] = (*chains.pop(earlier[0]), product)
        else:
            chains[product] = (product,)
    return list(chains.values())


def _sole_source(product: Instruction, uses: Counter[Value]) -> Value:
    """The product that this one adds to, if nothing else needs it; or else this one."""
    first, second = product.addend
    if not (isinstance(first, Instruction) and isinstance(second, Instruction)):
        return product
    if [(each.op, each.detail, uses[each]) for each in (first, second)] != [("extractvalue", (n,), 1) for n in (0, 1)]:
        return product
    source = first.aggregate
    return source if source is second.aggregate and uses[source] == 2 else product


def _pair(stretch: list[Instruction], chains: list[Chain]) -> list[Fusion]:
    """Chains that are equally many products away from the stretch's start cannot need each other."""
    depths: dict[Value, int] = {}
    for each in stretch:
        depths[each] = (each.op == ops.TILE_MULTIPLY) + max(
            (depths.get(operand, 0) for operand in each.operands), default=0
        )
    alike: dict[object, list[Chain]] = {}
    for chain in chains:
        right_factors = tuple(factor for product in chain for factor in product.right_factor)
        alike.setdefault((_factor_type(chain[0]), depths[chain[-1]], right_factors), []).append(chain)
    return [
        Fusion(_factor_type(group[0][0]), tuple(group[start : start + 2]))
        for group in alike.values()
        for start in range(0, len(group), 2)
    ]


def _gather(stretch: list[Instruction], fusions: list[Fusion]) -> list[Instruction]:
    """Puts each fusion where its last member was, and what needs it no sooner."""
    places: dict[Value, int] = {each: index for index, each in enumerate(stretch)}
    together: dict[Value, list[Instruction]] = {each: fusion.products for fusion in fusions for each in fusion.products}
    links = {link for fusion in fusions for chain in fusion.chains for each in chain[1:] for link in each.addend}
    times: dict[Value, tuple[int, int]] = {}

    def time_of(instruction: Instruction) -> tuple[int, int]:
        if instruction not in times:
            members = together.get(instruction, [instruction])
            operands = [each for member in members if member.op != "phi" for each in member.operands]
            needed = [time_of(stretch[places[each]]) for each in operands if each in places and each not in links]
            time = max([(places[each], 0) for each in members] + [(place, step + 1) for place, step in needed])
            times.update(dict.fromkeys(members, time))
        return times[instruction]

    def first_member(instruction: Instruction) -> int:
        return places[together.get(instruction, [instruction])[0]]

    return sorted(stretch, key=lambda each: (time_of(each), first_member(each)))
