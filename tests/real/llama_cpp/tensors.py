"""Tensors as ggml stores them. Shapes are in NumPy's order, which is the reverse of ggml's."""

import math
from dataclasses import dataclass

import gguf
import numpy as np

import metalloid
from tests.real.dispatching import with_slack

PLAIN_TYPES = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "i64": np.int64}
# The types that `gguf` does not read: a scale, and then small numbers that choose among these levels.
_LEVELS = {"q1_0": np.array([-1, 1]), "q2_0": np.array([-1, 0, 1, 2])}
QUANTISED_TYPES = (
    *("q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "mxfp4", "tq2_0", "q2_K", "q3_K", "q4_K", "q5_K", "q6_K"),
    *("iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s", "iq4_nl", "iq4_xs", *_LEVELS),
)


def gguf_type(type):
    return gguf.GGMLQuantizationType[type.upper()]


def block_size(type):
    """How many values a block holds, and in how many bytes."""
    return (64, 18) if type == "q2_0" else gguf.GGML_QUANT_SIZES[gguf_type(type)]


@dataclass(frozen=True)
class Tensor:
    type: str
    data: np.ndarray
    """For the types that NumPy lacks, rows of bytes."""

    @property
    def values(self):
        if self.type in _LEVELS:
            return _read_levels(self.data, _LEVELS[self.type])
        plain = self.data if self.type in PLAIN_TYPES else gguf.dequantize(self.data, gguf_type(self.type))
        return plain.astype(np.float64)

    @property
    def ne(self):
        """The four extents, innermost first."""
        values, size = block_size(self.type)
        *outer, row = (1,) * (4 - self.data.ndim) + self.data.shape
        return row * self.data.itemsize // size * values, *reversed(outer)

    @property
    def nb(self):
        """The four strides in bytes."""
        row = self.data.shape[-1] * self.data.itemsize
        return block_size(self.type)[1], *(row * math.prod(self.ne[1:axis]) for axis in (1, 2, 3))

    def merged(self):
        """With its two outermost axes as one."""
        return Tensor(self.type, self.data.reshape(-1, *self.data.shape[2:]))

    def followed_by(self, rows):
        return with_slack(self.data, rows * self.nb[1])


def _read_levels(data, levels):
    blocks, bits = data.reshape(-1, 18), len(levels).bit_length() - 1
    choices = blocks[:, 2:, None] >> np.arange(0, 8, bits) & len(levels) - 1
    return (blocks[:, :2].copy().view(np.float16)[..., None] * levels[choices]).reshape(*data.shape[:-1], -1)


def tensor(type, values):
    if type in PLAIN_TYPES:
        return Tensor(type, np.ascontiguousarray(values, PLAIN_TYPES[type]))
    return Tensor(type, gguf.quantize(np.asarray(values, np.float32), gguf_type(type)))


def output(*shape, type="f32"):
    """Holds NaN, so that whatever a kernel leaves out shows."""
    if type in PLAIN_TYPES:
        return Tensor(type, metalloid.empty(shape, PLAIN_TYPES[type]))
    values, size = block_size(type)
    return Tensor(type, metalloid.empty((*shape[:-1], shape[-1] // values * size), np.uint8))


def random(rng, *shape, type="f32"):
    if type in _LEVELS:
        return _random_blocks(rng, shape, type)
    try:
        return tensor(type, rng.standard_normal(shape))
    except NotImplementedError:
        return _random_blocks(rng, shape, type)


def _random_blocks(rng, shape, type):
    """For the types that `gguf` cannot write: random bytes, where they happen to have a modest scale."""
    values, size = block_size(type)
    count = math.prod(shape) // values
    blocks = np.empty((0, size), np.uint8)
    while len(blocks) < count:
        candidates = rng.integers(0, 256, (4096, size), np.uint8)
        with np.errstate(all="ignore"):
            largest = np.abs(Tensor(type, candidates).values).max(axis=1)
        blocks = np.concatenate([blocks, candidates[(largest > 1) & (largest < 8)]])
    return Tensor(type, blocks[:count].reshape(*shape[:-1], -1))


def assert_close(actual, expected, tolerance):
    """`tolerance` is relative to the largest expected value."""
    assert actual.values.shape == expected.shape
    bound = tolerance * np.abs(expected).max()
    np.testing.assert_allclose(actual.values, expected, rtol=0, atol=bound, equal_nan=False)
