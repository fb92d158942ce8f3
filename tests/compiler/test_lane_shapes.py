"""What the analysis says of a value's lanes holds for every value that they could have."""

import random

import numpy as np
import pytest

from metalloid.analysis.shape import Shape, normal_pattern, result_shape
from metalloid.ir.model import Instruction, Value
from metalloid.ir.types import I1, I8, I16

WIDTH = 4
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": lambda a, b: a << b % 8,
    "lshr": lambda a, b: a >> b % 8,
    "ashr": lambda a, b: a.view(np.int8) >> b % 8,
    "udiv": lambda a, b: a // np.maximum(b, 1),
    "urem": lambda a, b: a % np.maximum(b, 1),
    "llvm.umin": np.minimum,
    "llvm.smax": lambda a, b: np.maximum(a.view(np.int8), b.view(np.int8)),
}
COMPARISONS = {
    "ult": np.less,
    "ule": np.less_equal,
    "sgt": lambda a, b: a.view(np.int8) > b.view(np.int8),
    "sge": lambda a, b: a.view(np.int8) >= b.view(np.int8),
    "eq": np.equal,
}
CASTS = {"zext": lambda a: a.astype(np.uint16), "sext": lambda a: a.view(np.int8).astype(np.int16)}


def random_byte(rng, is_uniform):
    """A shape, and a row of lanes for each value that fits it."""
    steps = rng.choice([range(WIDTH), range(0, -WIDTH, -1), (0, 0, 1, 1), (0, 4, 8, 12), (0, 3, -2, 1)])
    pattern = () if is_uniform else normal_pattern(steps, 8)
    known = rng.choice([0, 1, 2, 3, 4, 8])
    residue = rng.choice([0, rng.randrange(1 << known)])
    firsts = list(range(residue, 256, 1 << known))
    start, end = sorted(rng.choices(range(len(firsts)), k=2)) if rng.random() < 0.6 else (0, len(firsts) - 1)
    firsts = firsts[start : end + 1]
    if len(firsts) == 1:
        known, residue = 8, firsts[0]
    lanes = np.add.outer(firsts, pattern or [0] * WIDTH).astype(np.uint8)
    return Shape(pattern, firsts[0], firsts[-1], known, residue), lanes


def assert_describes(shape, lanes, bits):
    if shape.pattern is None:
        return
    lanes = lanes.astype(np.int64) % (1 << bits)
    first = lanes[:, :1]
    np.testing.assert_array_equal(lanes, (first + shape.steps + np.zeros(WIDTH, int)) % (1 << bits))
    assert shape.low <= first.min() and first.max() <= shape.high
    assert (first % (1 << shape.known_bits) == shape.residue).all()


@pytest.mark.parametrize("name", [*BINARY, *COMPARISONS])
def test_a_binary_operations_shape_is_sound(name):
    rng, operands = random.Random(name), [Value(I8), Value(I8)]
    instruction = Instruction(name, I8, operands) if name in BINARY else Instruction("icmp", I1, operands, name)
    patterned = 0
    for _ in range(400):
        (left, a), (right, b) = random_byte(rng, rng.random() < 0.2), random_byte(rng, rng.random() < 0.8)
        shape = result_shape(instruction, [left, right], WIDTH)
        results = (BINARY | COMPARISONS)[name](np.repeat(a, len(b), axis=0), np.tile(b, (len(a), 1)))
        assert_describes(shape, results, instruction.type.bits)
        patterned += shape.pattern is not None
    assert patterned > 40


@pytest.mark.parametrize("name", CASTS)
def test_an_extensions_shape_is_sound(name):
    rng = random.Random(name)
    for _ in range(400):
        shape, lanes = random_byte(rng, is_uniform=False)
        assert_describes(result_shape(Instruction(name, I16, [Value(I8)]), [shape], WIDTH), CASTS[name](lanes), 16)
