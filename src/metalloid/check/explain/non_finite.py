"""Explains the NaNs and infinities that a kernel makes from finite values."""

import math
import struct
from collections.abc import Iterator

from metalloid.check.explain.flows import Flow, flows
from metalloid.check.explain.trace_context import TraceContext
from metalloid.check.finding import Finding
from metalloid.check.probes import Origin

_CONVERSIONS = ("fptrunc", "sitofp", "uitofp")
_SYMBOLS = {"fdiv": "/", "frem": "%"}
_OPERATIONS = {
    **dict.fromkeys(_CONVERSIONS, "a conversion"),
    "fdiv": "a division",
    "frem": "a remainder",
    "llvm.sqrt": "sqrt",
    "lanes": "a SIMD-group function",
}
_CURES = {
    "tanh": "with fast maths, tanh goes through exp(2x): use precise::tanh, or clamp its argument",
    "pow": "with fast maths, pow of a negative base is NaN: use precise::pow, or multiply",
    "sqrt": "rounding can take a difference below zero: clamp the argument with max(x, 0)",
    "rsqrt": "keep its argument above zero, as by adding a small constant; a zero vector cannot be normalised",
    "a division": "test the divisor, or add a small constant to it",
    **dict.fromkeys(("exp", "exp2", "exp10"), "subtract the largest argument first, or clamp it"),
    **dict.fromkeys(("log", "log2", "log10"), "keep its argument above zero"),
    **dict.fromkeys(("acos", "asin"), "rounding can take a cosine past 1: clamp the argument to between -1 and 1"),
}
_HALF_CURE = "half ends at 65504: compute and store this in float, or scale the values down"


def explain(context: TraceContext) -> Iterator[Finding]:
    return (_finding(flow) for flow in flows(context) if flow.is_non_finite)


def _finding(flow: Flow) -> Finding:
    origin = flow.origin
    operation = origin.name if origin.cause == "function" else _OPERATIONS.get(origin.cause, "arithmetic")
    hint = _CURES.get(operation.removeprefix("fast::"), _HALF_CURE * (origin.name == "half"))
    if flow.payload:
        result, *operands = map(_as_float, flow.payload[: 1 + min(origin.number, 2)])
        made = "a NaN" if math.isnan(result) else "an infinity"
        label = f"in {flow.maker}, {_expression(origin, operation, operands)} is {_spelled(result)}"
    elif operation == "arithmetic":
        made, label = "an infinity", f"the result is too large for {origin.name or 'its type'}"
    else:
        made, label = "a NaN or an infinity", ""
    message = f"{operation} makes {made} from finite values, and it reaches an output"
    return flow.finding("non-finite", message, label=label, hint=hint)


def _expression(origin: Origin, operation: str, operands: list[float]) -> str:
    texts = list(map(_spelled, operands))
    if origin.cause in _SYMBOLS:
        return f" {_SYMBOLS[origin.cause]} ".join(texts)
    function = origin.name if origin.cause in _CONVERSIONS else operation
    return f"{function}({', '.join(texts)}{', ...' * (origin.number > len(operands))})"


def _as_float(bits: int) -> float:
    return float(struct.unpack("<f", struct.pack("<I", bits % 2**32))[0])


def _spelled(number: float) -> str:
    return f"{number:g}".replace("nan", "NaN").replace("inf", "infinity")
