"""Tensors whose type or strides a kernel cannot mean. PyTorch binds their bytes without a word, here as on a Mac."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import torch

import metalloid
from metalloid.compat.torch.device import behind
from metalloid.dispatch.ledger import Doubt

_FLOATS = {
    "float": (torch.float32, torch.complex64),
    "half": (torch.float16, torch.complex32, torch.int16, torch.uint16),
    "bfloat": (torch.bfloat16, torch.int16, torch.uint16),
}
"""What may stand for each, the right type first. Halves also travel as their bits."""
_INTEGERS = {"int": torch.int32, "uint": torch.int32, "long": torch.int64, "ulong": torch.int64}
_MOST_DESCRIBING = 64
"""A tensor of integers that is longer holds data, not sizes and strides."""
_LEAST_RARE = 5
"""Smaller numbers stand in any source."""


def find_doubts(values: tuple[Any, ...], parameters: dict[int, metalloid.Parameter], source: str) -> Iterator[Doubt]:
    for index, parameter in parameters.items():
        if index >= len(values) or not isinstance(tensor := values[index], torch.Tensor) or not tensor.numel():
            continue
        name = parameter.name
        if wanted := _wanted_type(tensor, parameter):
            given = str(tensor.dtype).removeprefix("torch.")
            yield Doubt(name, f"'{name}' is a {parameter.type}, but its tensor holds {given}", f"pass .to({wanted})")
        if not tensor.is_contiguous() and not _may_know_strides(tensor, values, source):
            yield Doubt(
                name,
                f"the tensor for '{name}' has shape {tuple(tensor.shape)} and strides {tensor.stride()}, "
                "of which the kernel is not told",
                "pass .contiguous(), or pass the strides too",
            )


def _wanted_type(tensor: Any, parameter: metalloid.Parameter) -> Any:
    """None if the tensor fits. Bytes fit all, and kernels often read floats and packed numbers as words."""
    declared, dtype = parameter.element_type, tensor.dtype
    if dtype.itemsize == 1:
        return None
    if floats := re.fullmatch(r"(?:packed_)?(float|half|bfloat)[234]?", declared):
        is_narrowed = dtype in (torch.float64, torch.complex128) and floats[1] == "float"
        return None if dtype in _FLOATS[floats[1]] or is_narrowed else _FLOATS[floats[1]][0]
    if (wanted := _INTEGERS.get(declared)) is None or dtype.itemsize == wanted.itemsize:
        return None
    if dtype.is_floating_point or dtype.is_complex:
        return None if declared.startswith("u") else wanted
    reads_low_bytes = dtype.itemsize > wanted.itemsize and tensor.numel() == 1
    return None if reads_low_bytes or (declared.startswith("u") and dtype.itemsize < wanted.itemsize) else wanted


def _may_know_strides(tensor: Any, values: tuple[Any, ...], source: str) -> bool:
    """It need not if all its tensors are permuted alike. Or else a telling stride is in an argument or the source."""
    tensors = [each for each in values if isinstance(each, torch.Tensor) and each.numel() > 1]
    peers = [(each.shape, each.stride()) for each in tensors if each.numel() == tensor.numel()]
    is_alike = len(set(peers)) == 1 and (len(peers) > 1 or len(tensors) == 1)
    if is_alike and torch.ops.aten.is_non_overlapping_and_dense(tensor):
        return True
    plain = torch.empty(tensor.shape, device="meta").stride()
    axes = zip(tensor.shape, tensor.stride(), plain, strict=True)
    telling = {stride for size, stride, usual in axes if size > 1 and stride not in (usual, 1)}
    known = {*_integers_in(values), *_written_strides(source)}
    return not known.isdisjoint(telling | {stride * tensor.itemsize for stride in telling})


@lru_cache(maxsize=64)
def _written_strides(source: str) -> set[int]:
    subscripts = " ".join(re.findall(r"\[[^][]*\]", re.sub(r"\[\[.*?\]\]", "", source)))
    return {*_numbers_in(subscripts), *(number for number in _numbers_in(source) if number >= _LEAST_RARE)}


def _numbers_in(text: str) -> Iterator[int]:
    return map(int, re.findall(r"(?<![\w.])(\d{1,18})[uUlL]*(?![\w.])", text))


def _integers_in(values: Any) -> Iterator[int]:
    for value in values:
        if isinstance(value, int):
            yield value
        elif isinstance(value, list | tuple):
            yield from _integers_in(value)
        elif isinstance(value, torch.Tensor) and 0 < value.nbytes <= 8 * _MOST_DESCRIBING:
            if value.dtype == torch.uint8 and value.numel() % 4 == 0:  # A packed struct.
                yield from behind(value).flatten().clone().view(torch.int32).tolist()
            elif not (value.is_floating_point() or value.is_complex()):
                yield from behind(value).flatten().tolist()
