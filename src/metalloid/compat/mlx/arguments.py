"""Reads arguments as MLX's bindings do, and refuses the same ones."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar, cast, get_args

import mlx.core as mx

from metalloid.compat.mlx.source import TYPE_NAMES, TemplateArgument

T = TypeVar("T")

_INT32 = range(-(2**31), 2**31)


def incompatible(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"[metal_kernel] incompatible function arguments: `{name}` takes {wanted}, not {value!r:.80}")


def require(name: str, value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise incompatible(name, f"a {kind.__name__}", value)
    return value


def read_list(name: str, wanted: str, values: Any, read: Callable[[Any], T]) -> tuple[T, ...]:
    try:
        return tuple(map(read, _sequence(values)))
    except TypeError:
        raise incompatible(name, wanted, values) from None


def read_names(name: str, values: Any) -> tuple[str, ...]:
    return read_list(name, "a list of strings", values, lambda value: require(name, value, str))


def read_size(name: str, values: Any) -> tuple[int, ...]:
    if len(size := read_list(name, "three integers", values, _int32)) != 3:
        raise incompatible(name, "three integers", values)
    return size


def read_shape(values: Any) -> tuple[int, ...]:
    return tuple(map(_int32, _sequence(values)))


def read_input(value: Any) -> Any:
    if isinstance(value, mx.array):
        return value
    if value is None:
        raise TypeError
    if isinstance(value, list | tuple | str):
        raise ValueError(f"Invalid type {type(value).__name__} received in array initialization.")
    return mx.array(value)


def read_init_value(value: Any) -> float | None:
    if value is not None and not hasattr(value, "__float__"):
        raise incompatible("init_value", "a number", value)
    return None if value is None else float(value)


def read_template_argument(pair: Any) -> TemplateArgument:
    if len(_sequence(pair)) != 2:
        raise TypeError
    name, value = require("template", pair[0], str), pair[1]
    if isinstance(value, mx.Dtype):
        return TemplateArgument("typename", name, TYPE_NAMES[value])
    if isinstance(value, int) and int(value) in _INT32:
        return TemplateArgument("bool" if isinstance(value, bool) else "int", name, str(int(value)))
    raise ValueError("[metal_kernel] Invalid template argument. Must be `mlx.core.Dtype`, `int` or `bool`.")


MathMode = Literal["safe", "relaxed", "fast"]


def read_math_mode(options: object) -> MathMode:
    if not isinstance(options, dict | None):
        raise ValueError("[metal_kernel] Expected `compile_options` to be a dict.")
    for key in options or ():
        if key != "math_mode":
            raise ValueError(f"[metal_kernel] Unknown compile option `{key}`.")
    if (mode := (options or {}).get("math_mode", "safe")) not in get_args(MathMode):
        raise ValueError("[metal_kernel] Expected math_mode to be 'safe', 'relaxed', or 'fast'.")
    return cast(MathMode, mode)


def _sequence(values: Any) -> Any:
    if type(values) not in (list, tuple) and (
        isinstance(values, str | bytes | Mapping) or not hasattr(values, "__getitem__")
    ):
        raise TypeError
    return values


def _int32(value: Any) -> int:
    if (number := operator.index(value)) not in _INT32:
        raise TypeError
    return number
