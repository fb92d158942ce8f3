"""A dispatch for each kernel in `../kernels/` that is large enough for an H100. Outputs start as zeros."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch


class Workload(NamedTuple):
    grid: tuple[int, ...]
    threadgroup: tuple[int, ...]
    arguments: tuple[Any, ...]
    output: int
    """Which argument it is."""


def _normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda")


def _zeros(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.zeros(shape, device="cuda", dtype=dtype)


def add() -> Workload:
    n = 8192
    return Workload((n, n), (256, 1), (_normal(n, n), _normal(n), _zeros(n, n), np.uint32(n), np.uint32(n)), 2)


def reduce() -> Workload:
    n = 1 << 27
    return Workload((n,), (256,), (_normal(n), _zeros(n // 256), np.uint32(n)), 1)


def matmul() -> Workload:
    n = 2048
    return Workload((n, n), (16, 16), (_normal(n, n), _normal(n, n), _zeros(n, n), np.uint32(n)), 2)


def nbody() -> Workload:
    n = 1 << 17
    bodies = _normal(n, 4)
    bodies[:, 3] = bodies[:, 3].abs() / n
    return Workload((n,), (256,), (bodies, _zeros(n, 4), np.uint32(n), np.float32(0.01)), 1)


def mandelbrot() -> Workload:
    n = 8192
    return Workload((n, n), (16, 16), (_zeros(n, n, dtype=torch.int32), np.uint32(n), np.uint32(n), np.uint32(256)), 0)


def histogram() -> Workload:
    n = 1 << 28
    data = torch.randint(0, 256, (n,), device="cuda", dtype=torch.uint8)
    return Workload((n // 256,), (256,), (data, _zeros(256, dtype=torch.int32), np.uint32(n)), 1)


def softmax() -> Workload:
    rows, columns = 65536, 1024
    return Workload((rows * 256,), (256,), (_normal(rows, columns), _zeros(rows, columns), np.uint32(columns)), 1)


def conv3x3() -> Workload:
    n = 8192
    return Workload((n, n), (16, 16), (_normal(n, n), _normal(3, 3), _zeros(n, n), np.int32(n), np.int32(n)), 2)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    make.__name__: make for make in (add, reduce, matmul, nbody, mandelbrot, histogram, softmax, conv3x3)
}
