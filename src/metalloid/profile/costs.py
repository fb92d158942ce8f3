"""What each operation costs: the cycles for which it occupies an ALU.

The figures are those that github.com/philipturner/metal-benchmarks measured on an M1 Max, and they stand for every
target. A function that was not measured is the sum of the instructions that its usual formula needs.
"""

from metalloid.profile.plan import Operation

# The simple and the complex cycles with fast maths, and then with precise maths.
FUNCTIONS = {
    **dict.fromkeys(("exp2", "log2", "fract"), ((0, 4), (0, 4))),
    **dict.fromkeys(("exp", "exp10", "log", "log10"), ((1, 4), (8, 4))),
    **dict.fromkeys(("sin", "cos"), ((2, 14), (24, 14))),
    **dict.fromkeys(("sinpi", "cospi"), ((25, 14), (29, 14))),
    **dict.fromkeys(("tan", "tanpi"), ((4, 30), (50, 30))),
    **dict.fromkeys(("pow", "powr"), ((1, 8), (40, 8))),
    **dict.fromkeys(("sinh", "cosh", "tanh"), ((4, 10), (24, 10))),
    **dict.fromkeys(("asinh", "acosh", "atanh"), ((4, 12), (32, 12))),
    **dict.fromkeys(("asin", "acos", "atan", "atan2"), ((14, 8), (32, 8))),
    "divide": ((1, 6), (31, 6)),
    "fmod": ((2, 10), (48, 10)),
    "rsqrt": ((0, 8), (0, 8)),
    "sqrt": ((1, 8), (15, 8)),
}

_FLOAT = {"add": (1, 1, 0), "multiply": (1, 1, 0), "fma": (2, 1, 0), "compare": (0, 1, 0), "round": (0, 0, 4)}

# Up to 32 bits, and then 64. No GPU has an instruction that divides integers.
_INTEGER = {
    "add": ((1, 0), (4, 0)),
    "logic": ((1, 0), (2, 0)),
    "compare": ((1, 0), (3, 0)),
    "multiply": ((0, 4), (2, 16)),
    "shift": ((0, 4), (4, 8)),
    "count bits": ((0, 4), (2, 8)),
    "divide by constant": ((2, 8), (8, 32)),
    "divide": ((12, 34), (100, 120)),
}

SELECT = Operation("select", "", 0, 1, 0)
CONVERT = Operation("convert", "", 0, 0, 4)
BRANCH = Operation("branch", "branches", 1, 1, 0)
CALL = Operation("call", "", 0, 8, 0)
SHUFFLE = Operation("simd shuffle", "simd_ops", 1, 2, 0)
REDUCTION = Operation("simd reduction", "simd_ops", 1, 14, 0)
BARRIER = Operation("threadgroup barrier", "barriers", 1, 2, 0)
SIMD_BARRIER = Operation("simdgroup barrier", "", 0, 0, 0)
TEXTURE = {
    name: Operation(f"texture {name}", "texture_ops", 1, 1, 0)
    for name in ("sample", "sample_compare", "gather", "gather_compare", "read", "write")
}


def float_operation(kind: str, width: str) -> Operation:
    return Operation(f"{width} {kind}", "float_ops", *_FLOAT[kind])


def integer_operation(kind: str, bits: int) -> Operation:
    return Operation(f"i{max(bits, 16)} {kind}", "integer_ops", 1, *_INTEGER[kind][bits > 32])


def function(name: str, width: str, is_precise: bool) -> Operation:
    return Operation(f"{width} {name}", "float_ops", 1, *FUNCTIONS[name][is_precise and width == "f32"])


def tile_product(width: str) -> Operation:
    """Each of the 32 lanes has its share of the 8 x 8 x 8 multiplies and adds."""
    return Operation(f"{width} 8x8 matrix multiply", "float_ops", 32, 18 if width == "f32" else 17, 0)
