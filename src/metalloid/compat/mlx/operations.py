"""MLX's own operations, which run on the CPU when they are given the GPU."""

import functools
import re
from collections.abc import Callable
from typing import Any

import mlx.core as mx

from metalloid.compat.mlx import devices
from metalloid.compat.patches import Patches
from metalloid.dispatch import ledger
from metalloid.dispatch.gathering import open_gatherings

Operation = Callable[..., Any]

_NARROW = (mx.float16, mx.bfloat16)
_ACCUMULATING = {
    *("softmax", "cumsum", "cumprod", "cumulative_sum", "cumulative_prod", "logcumsumexp", "rope"),
    *("gather_mm", "block_masked_mm"),
}
"""The CPU rounds each of their steps to 16 bits, or refuses such floats. The GPU sums in a tree, or in float32."""
_OPERANDS = {"gather_mm": 2, "block_masked_mm": 2}
_MOVING_NOTHING = re.compile(
    r"reshape|(un)?flatten|squeeze|expand_dims|\w*transpose|permute_dims|moveaxis|swapaxes|broadcast_\w+|as_strided|view"
    r"|stop_gradient|atleast_\dd|split|unstack|slice|flip|diagonal|load|empty\w*"
)
_OPERATORS = re.compile(r"__[ri]?(add|sub|mul|truediv|floordiv|mod|pow|matmul|and|x?or|[lr]shift|neg|abs|[lg][te])__")

_operations = _bytes = 0
ledger.meters.append(lambda: ledger.HostWork(_operations, _bytes))


def patch_operations(patches: Patches) -> None:
    for owner, name, operation in _OPERATIONS:
        patches.set(owner, name, operation)


def _accepting_gpu(name: str, operation: Operation, is_positional: bool) -> Operation:
    on_gpu = _in_float32(operation, _OPERANDS.get(name, 1)) if name in _ACCUMULATING else operation
    is_work = not _MOVING_NOTHING.fullmatch(name)

    @functools.wraps(operation)
    def function(*arguments: Any, **keywords: Any) -> Any:
        global _operations, _bytes
        if (stream := keywords.get("stream")) is not None:
            keywords["stream"] = devices.on_cpu(stream)
        elif is_positional and arguments and isinstance(arguments[-1], devices.PLACES):
            arguments = (*arguments[:-1], devices.on_cpu(stream := arguments[-1]))
        if not (devices.gpu_is_default if stream is None else devices.is_gpu(stream)):
            return operation(*arguments, **keywords)
        result = on_gpu(*arguments, **keywords)
        _operations += is_work
        if open_gatherings and is_work:
            _bytes += _count_bytes((*arguments, *keywords.values(), result))
        return result

    return function


def _in_float32(operation: Operation, operands: int) -> Operation:
    def function(*arguments: Any, **keywords: Any) -> Any:
        arrays = arguments[:operands]
        are_arrays = len(arrays) == operands and all(isinstance(each, mx.array) for each in arrays)
        if not are_arrays or (dtype := mx.result_type(*arrays)) not in _NARROW or keywords.get("dtype") is not None:
            return operation(*arguments, **keywords)
        wide = (_astype(each, mx.float32) for each in arrays)
        return _astype(operation(*wide, *arguments[operands:], **keywords), dtype)

    return function


def _count_bytes(values: Any) -> int:
    return sum(
        each.nbytes if isinstance(each, mx.array) else _count_bytes(each) if isinstance(each, list | tuple) else 0
        for each in values
    )


_astype = mx.array.astype
_OPERATIONS = [
    (owner, name, _accepting_gpu(name, value, is_positional="stream" in signature and "*" not in signature))
    for owner in (mx, mx.array, mx.fast, mx.fft, mx.linalg, mx.random, mx.distributed)
    for name, value in vars(owner).items()
    if type(value).__name__ in ("nb_func", "nb_method") and name not in ("synchronize", "set_default_stream")
    if re.search(r"[ (]stream:", signature := (value.__doc__ or "").partition("\n")[0]) or _OPERATORS.fullmatch(name)
]
"""All that take `stream=`, and the arithmetic of arrays."""
