"""A kernel that is ready for a back end, as plain data that can be cached."""

from dataclasses import dataclass
from typing import NamedTuple

from metalloid.ir.signature import Place, Signature

OFFSET_BITS = 40
"""Where nobody sees its bits, a pointer is packed as `offset - (object << OFFSET_BITS)`, which no host address is."""


TEXTURE_BYTES = 112
"""Of the description that is a texture parameter's object. It starts with the pointer to the texels."""


def packed_pointer(position: int) -> int:
    """The start of a parameter's object. Their numbers count from 1, because 0 is null."""
    return -((position + 1) << OFFSET_BITS) % (1 << 64)


KnownBytes = tuple[tuple[int, int, bytes], ...]
"""Parts of buffers: each has the parameter's position, an offset, and what lies there."""


class SizeArgument(NamedTuple):
    """An integer in a `constant` buffer that bounds a loop. Or else a stride, a divisor, or a setting of an image."""

    position: int
    offset: int
    size: int
    is_stride: bool


@dataclass(frozen=True)
class Settings:
    """What the shared passes need to know beside the source."""

    simd_width: int = 32
    max_call_depth: int = 1024
    """How deep recursion may go."""
    unroll_threshold: int = 320
    """How large a loop may become, in LLVM's units, when it is unrolled completely."""
    native_functions: tuple[str, ...] = ()
    """The library's functions that the back end has instructions for, by the names of their operations."""
    shares_functions: bool = True
    """Whether a large function with many calls may stay one function, for the sake of the time to compile."""
    has_fragments: bool = False
    """Whether cooperative tensors have the M5's layout."""
    has_stage: bool = False
    """Whether the back end lends threadgroup memory for the factors of tensor products."""
    negates_nans: bool = True
    """Whether the back end's negation changes only the sign bit, even of a NaN."""
    known_arguments: KnownBytes = ()
    """The code serves only dispatches that have these."""
    apart_inputs: tuple[int, ...] = ()
    """And in which the buffers at these positions overlap none that is written."""


@dataclass(frozen=True)
class Site:
    """An operation that can be named in a message."""

    place: Place
    callers: tuple[Place, ...] = ()
    """The calls that led here, innermost first."""


@dataclass(frozen=True)
class Traits:
    """What a dispatch needs to know of a kernel's body."""

    static_threadgroup_bytes: int
    written_parameters: frozenset[int]
    """The positions, in the signature, of the buffers that it may write."""
    lock_step: bool
    """Whether it can tell how its threads are grouped into SIMD-groups."""
    has_barriers: bool
    follows_rows: bool = False
    """Whether many of its addresses come from what a whole row of the threadgroup loads alike."""
    has_register_tiles: bool = False
    """Whether a loop carries a tile of sums, and loads their factors."""
    passes_many_words: bool = False
    """Whether a function that is not inlined takes many values, such as the words of two big numbers."""
    stores_addresses: bool = False
    """Whether an address of one of its buffers may outlast a dispatch."""
    features: tuple[tuple[str, Site | None], ...] = ()
    """What it needs that some GPUs lack, each with its first use."""
    may_wait: bool = False
    """Whether a loop watches memory that another thread, or the host, may write."""
    used_parameters: frozenset[int] = frozenset()
    """The positions of those that it uses at all."""
    waits_for_loads: bool = False
    """Whether it is short, and its loops chase addresses or work through small arrays in thread memory."""
    takes_any_threadgroup: bool = False
    """Whether it cannot tell the threadgroup's size, and has no loop whose use of the cache could depend on that."""
    transposes: bool = False
    """Whether it cannot tell either, and some address goes down a column as the threads go along a row."""
    size_arguments: tuple[SizeArgument, ...] = ()
    reread_inputs: tuple[int, ...] = ()
    """The positions of the buffers that a loop would read just once, if they overlapped none that is written."""

    @property
    def gains_from_tailoring(self) -> bool:
        return bool(self.size_arguments or self.reread_inputs)


@dataclass(frozen=True)
class Program:
    llvm: str
    """Simplified scalar code: what one thread does."""
    sites: tuple[Site, ...]
    """What the line numbers in its debug information stand for."""
    signature: Signature
    settings: Settings
    traits: Traits
