"""Samplers that the host makes, and their binding to a kernel's parameters."""

import numbers
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from metalloid.errors import DispatchError
from metalloid.ir.signature import Signature
from metalloid.runtime.binding.memory import bytes_address
from metalloid.runtime.binding.packing import Misfit
from metalloid.runtime.objects import set_object
from metalloid.runtime.parameters import MISSING, Slots, describe
from metalloid.wording import listing, shown

_ADDRESS_MODES = ("clamp_to_edge", "repeat", "mirrored_repeat", "clamp_to_zero", "clamp_to_border")
_FILTERS = ("nearest", "linear")

# These mirror SamplerState in include/functions/texture/sampler.h: each field's first bit, and its values in order.
_FIELDS = {
    "s_address": (0, _ADDRESS_MODES),
    "t_address": (3, _ADDRESS_MODES),
    "r_address": (6, _ADDRESS_MODES),
    "coord": (9, ("normalized", "pixel")),
    "border_color": (10, ("transparent_black", "opaque_black", "opaque_white")),
    "mag_filter": (12, _FILTERS),
    "min_filter": (13, _FILTERS),
    "mip_filter": (14, ("none", *_FILTERS)),
    "compare_func": (16, ("never", "less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "always")),
    "reduction": (19, ("weighted_average", "minimum", "maximum")),
}
_LOWEST_LOD_BIT, _LOD_HEADROOM_BIT, _BIAS_BIT, _BIAS_WIDTH = 21, 34, 47, 14
_LOD_STEPS, _LARGEST_LOD = 256, 16


class Sampler:
    """How a texture is sampled. The options and their values are those of a `constexpr sampler`.

    `address` sets all three of `s_address`, `t_address` and `r_address`, and `filter` sets both `mag_filter` and
    `min_filter`, unless they are given.
    """

    __slots__ = ("_options", "_state")

    def __init__(
        self,
        *,
        coord: str = "normalized",
        address: str = "clamp_to_edge",
        s_address: str | None = None,
        t_address: str | None = None,
        r_address: str | None = None,
        border_color: str = "transparent_black",
        filter: str = "nearest",
        mag_filter: str | None = None,
        min_filter: str | None = None,
        mip_filter: str = "none",
        compare_func: str = "never",
        reduction: str = "weighted_average",
        lod_clamp: tuple[float, float] = (0.0, float("inf")),
        bias: float = 0.0,
    ) -> None:
        _rank("address", address, _ADDRESS_MODES)
        _rank("filter", filter, _FILTERS)
        modes = {
            "coord": coord,
            "s_address": address if s_address is None else s_address,
            "t_address": address if t_address is None else t_address,
            "r_address": address if r_address is None else r_address,
            "border_color": border_color,
            "mag_filter": filter if mag_filter is None else mag_filter,
            "min_filter": filter if min_filter is None else min_filter,
            "mip_filter": mip_filter,
            "compare_func": compare_func,
            "reduction": reduction,
        }
        bits = sum(_rank(name, modes[name], values) << first for name, (first, values) in _FIELDS.items())
        if coord == "pixel":
            _check_pixel_coordinates(modes)
        self._state = struct.pack("=Q", bits | _lod_bits(lod_clamp, bias))
        self._options: dict[str, object] = {**modes, "lod_clamp": lod_clamp, "bias": bias}

    def __repr__(self) -> str:
        defaults = Sampler()._options
        changed = (f"{name}={value!r}" for name, value in self._options.items() if value != defaults[name])
        return f"metalloid.Sampler({', '.join(changed)})"


def _rank(name: str, value: object, values: Sequence[str]) -> int:
    if not isinstance(value, str) or value not in values:
        raise DispatchError(f"Sampler's {name} is {shown(value)}: choose from {listing(values)}")
    return values.index(value)


def _check_pixel_coordinates(modes: Mapping[str, str]) -> None:
    clamps = all(modes[axis].startswith("clamp") for axis in ("s_address", "t_address", "r_address"))
    if not clamps or modes["min_filter"] != modes["mag_filter"] or modes["mip_filter"] != "none":
        raise DispatchError(
            "a Sampler with coord='pixel' needs address modes that clamp, equal min and mag filters, "
            "and mip_filter='none'"
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and value == value


def _lod_bits(lod_clamp: Any, bias: Any) -> int:
    is_pair = isinstance(lod_clamp, tuple | list) and len(lod_clamp) == 2 and all(map(_is_number, lod_clamp))
    if not (is_pair and 0 <= lod_clamp[0] <= lod_clamp[1]):
        raise DispatchError(f"Sampler's lod_clamp is {shown(lod_clamp)}: pass (least, most), with 0 <= least <= most")
    if not (_is_number(bias) and abs(bias) <= _LARGEST_LOD):
        raise DispatchError(f"Sampler's bias is {shown(bias)}: pass a number from -{_LARGEST_LOD} to {_LARGEST_LOD}")
    lowest, highest = (min(lod, _LARGEST_LOD) for lod in lod_clamp)
    return (
        int(lowest * _LOD_STEPS) << _LOWEST_LOD_BIT
        | int((_LARGEST_LOD - highest) * _LOD_STEPS) << _LOD_HEADROOM_BIT
        | int(bias * _LOD_STEPS) % (1 << _BIAS_WIDTH) << _BIAS_BIT
    )


def sampler_options(state: bytes) -> dict[str, object]:
    """Those of a Sampler that has this state."""
    bits = int.from_bytes(state, "little")

    def field(first: int, width: int) -> int:
        return bits >> first & (1 << width) - 1

    modes = {name: each[field(first, (len(each) - 1).bit_length())] for name, (first, each) in _FIELDS.items()}
    lowest, headroom = (field(first, _BIAS_BIT - _LOD_HEADROOM_BIT) for first in (_LOWEST_LOD_BIT, _LOD_HEADROOM_BIT))
    bias = field(_BIAS_BIT, _BIAS_WIDTH) - (field(_BIAS_BIT + _BIAS_WIDTH - 1, 1) << _BIAS_WIDTH)
    return {
        **modes,
        "lod_clamp": (lowest / _LOD_STEPS, _LARGEST_LOD - headroom / _LOD_STEPS),
        "bias": bias / _LOD_STEPS,
    }


def sampler_state(value: object) -> bytes:
    if not isinstance(value, Sampler):
        problem = "the argument is missing" if value is MISSING else f"{shown(value)} is no sampler"
        raise Misfit(f"{problem}: pass a metalloid.Sampler")
    return value._state


class Samplers:
    """Binds all the samplers of a kernel."""

    def __init__(self, signature: Signature) -> None:
        self._kernel = signature.name
        self._slots = Slots(signature, "sampler")

    def __bool__(self) -> bool:
        return bool(self._slots.parameters)

    def bind(self, samplers: object, objects: list[int], owners: list[object]) -> None:
        """Fills in `objects`, whose memory lives as long as `owners`."""
        values = self._slots.assign_keyword("samplers", samplers)
        for position, parameter, value in zip(self._slots.positions, self._slots.parameters, values, strict=True):
            try:
                state = sampler_state(value)
            except Misfit as misfit:
                raise DispatchError(f"{self._kernel}: {describe(parameter)}: {misfit} in samplers=") from None
            set_object(objects, position, bytes_address(state), len(state), 0)
            owners.append(state)
