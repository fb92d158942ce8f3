"""GFLOPS of matrix products, timed by the host's clock around one command buffer, and the dispatches behind them."""

from typing import NamedTuple


class Dispatch(NamedTuple):
    threadgroup: tuple[int, int]
    tile: tuple[int, int]
    """The elements of the product that a threadgroup has, along the grid's x and y."""
    x_is_row: bool = False


DISPATCHES = {
    "naive": Dispatch((32, 32), (32, 32), x_is_row=True),
    "coalesced": Dispatch((1024, 1), (32, 32), x_is_row=True),
    "threadgroup_tiles": Dispatch((1024, 1), (32, 32), x_is_row=True),
    "register_columns": Dispatch((512, 1), (64, 64)),
    "register_squares": Dispatch((256, 1), (64, 64)),
    "plain_simdgroup": Dispatch((32, 1), (8, 8), x_is_row=True),
    "tiled_simdgroup": Dispatch((32, 2), (32, 64), x_is_row=True),
    "by_position": Dispatch((8, 8), (8, 8)),
    "small_tiles": Dispatch((8, 8), (8, 8)),
    "large_tiles": Dispatch((32, 32), (32, 32)),
    "four_by_four": Dispatch((8, 8), (32, 32)),
    "eight_by_four": Dispatch((16, 8), (64, 64)),
}


class Timing(NamedTuple):
    target: str
    kernel: str
    shape: tuple[int, int, int]
    """Rows, columns and depth."""
    gflops: float


# github.com/LaurentMazare/gemm-metal, at N = 1024, 2048 and 4096.
_CHIPS = ("m3", "m2-pro-16", "m3-max-30")
_LADDER = {
    "naive": ((104, 106, 112), (35, 34, 51), (385, 345, 340)),
    "coalesced": ((247, 213, 209), (351, 348, 289), (772, 701, 516)),
    "threadgroup_tiles": ((453, 477, 474), (492, 475, 479), (1276, 1467, 1443)),
    "register_columns": ((664, 729, 736), (925, 979, 1015), (1591, 2131, 2157)),
    "register_squares": ((1090, 1217, 1220), (1319, 1487, 1619), (2530, 3510, 3603)),
    "plain_simdgroup": ((799, 882, 883), (849, 931, 965), (1957, 2215, 2216)),
    "tiled_simdgroup": ((934, 2404, 2625), (2808, 3849, 4087), (2102, 6276, 7444)),
}
LADDER = [
    Timing(chip, kernel, (size, size, size), gflops)
    for kernel, chips in _LADDER.items()
    for chip, row in zip(_CHIPS, chips, strict=True)
    for size, gflops in zip((1024, 2048, 4096), row, strict=True)
]

# github.com/bkvogel/metal_performance_testing, on an M1 Max, up to N = 2048.
_SHAPES = ((256, 256, 256), (1024, 512, 768), (1024, 1024, 1024), (2048, 2048, 2048))
_OTHERS = {
    "by_position": (76.4, 443, 578, 653),
    "small_tiles": (114, 964, 1227, 1390),
    "large_tiles": (None, None, None, 947),
    "four_by_four": (122, 1299, 2318, 3155),
    "eight_by_four": (114, 1067, 2587, 3658),
}
OTHERS = [
    Timing("m1-max", kernel, shape, gflops)
    for kernel, row in _OTHERS.items()
    for shape, gflops in zip(_SHAPES, row, strict=True)
    if gflops
]

# github.com/baldand/py-metal-compute, on an M1. Its kernel has no fused multiply-adds, which the M1's peak of
# 2.6 TFLOPS needs, so Apple's compiler has probably simplified it.
M1_FLOPS, M1_BYTES_PER_SECOND = 2.53e12, 58.7e9
