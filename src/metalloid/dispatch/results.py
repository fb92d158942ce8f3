"""What a function gives back, as NumPy arrays, whichever library it uses."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def leaves(value: Any) -> Iterator[Any]:
    """All that is in lists, tuples and dicts, at any depth."""
    if isinstance(value, Mapping | tuple | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(each)
    elif value is not None:
        yield value


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def to_numpy(value: Any) -> NDArray[Any]:
    """A copy. NumPy has no bfloat16, so that becomes float32."""
    is_bfloat = str(getattr(value, "dtype", "")).endswith("bfloat16")
    if is_tensor(value):
        value = (value.float() if is_bfloat else value).numpy(force=True)
    elif is_bfloat:
        value = value.astype(
            np.float32 if isinstance(value, np.ndarray | np.generic) else sys.modules["mlx.core"].float32
        )
    return np.array(value)
