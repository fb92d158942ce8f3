"""Sees each call of a PyTorch function, to put "mps" tensors on a real device and to tell the program otherwise."""

import functools
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device

import metalloid
from metalloid.api.host_memory import view_bytes
from metalloid.compat.patches import Patches
from metalloid.compat.torch import reported_errors
from metalloid.compat.torch.placement import (
    MPS,
    any_on_mps,
    backing_device,
    is_on_mps,
    mark,
    names_mps,
    placed_on_mps,
    storage_of,
    tensors_in,
)

Tensor = torch.Tensor

FLOAT64_REFUSAL = (
    "Cannot convert a MPS Tensor to float64 dtype as the MPS framework doesn't support float64. "
    "Please use float32 instead."
)

_ANSWERS = {
    Tensor.device.__get__: MPS,
    Tensor.is_mps.__get__: True,
    Tensor.is_cpu.__get__: False,
    Tensor.is_cuda.__get__: False,
    Tensor.get_device: 0,
}
_UNTOUCHED = {torch.device, Tensor.shape.__get__, Tensor.dtype.__get__, Tensor.size, Tensor.dim}
_MOVES = {Tensor.to, Tensor.cpu, Tensor.cuda, Tensor.type_as, torch.as_tensor, torch.asarray}
"""Each gives its argument back if that is on the right device."""
_WAITS = {Tensor.to, Tensor.cpu, Tensor.item, Tensor.tolist}
_EMPTIES = {torch.empty, torch.empty_like, torch.empty_strided, Tensor.new_empty}

is_patched = False


class _Mode(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: tuple[Any, ...] = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        if not is_patched or function in _UNTOUCHED:
            return function(*arguments, **keywords)
        if function in _ANSWERS and is_on_mps(arguments[0]):
            return _ANSWERS[function]
        return _SPECIAL.get(function, _call)(function, arguments, keywords)


def _call(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    to_mps, arguments, keywords = _destination(function, arguments, keywords)
    if function in _WAITS:
        reported_errors.raise_pending()
    if torch.is_autocast_enabled("mps") and any_on_mps(arguments):
        with torch.autocast(backing_device().type, torch.get_autocast_dtype("mps")):
            result = function(*arguments, **keywords)
    else:
        result = function(*arguments, **keywords)
    if not (outputs := list(tensors_in([result]))):
        return result
    inputs = list(tensors_in((*arguments, *keywords.values())))
    if to_mps is None and not (to_mps := any(map(is_on_mps, inputs))):
        return result
    storages = [storage_of(tensor) for tensor in inputs]
    # With no tensor for an input, the memory that it shares is a NumPy array's.
    if function in _MOVES and is_on_mps(result) != to_mps and (storage_of(result) in storages or not inputs):
        outputs = [result := _copy(result)]
    for output in outputs if to_mps else ():
        if storage_of(output) not in storages:
            if output.dtype in (torch.float64, torch.complex128):
                raise TypeError(FLOAT64_REFUSAL)
            mark(output)
            if function in _EMPTIES:
                _mark_uninitialized(output)
    return result


def _copy(tensor: Any) -> Any:
    """A lazy module's parameters refuse `clone`, but have no values to keep."""
    return tensor.to(copy=True) if torch.nn.parameter.is_lazy(tensor) else tensor.clone()


def _destination(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[bool | None, tuple[Any, ...], dict[str, Any]]:
    """Whether the call asks for "mps", or None if it names no device. And its arguments, with a real device."""
    if keywords.get("pin_memory") and not torch.cuda.is_available():
        keywords = keywords | {"pin_memory": False}
    device = keywords.get("device")
    if device is None and default_device.CURRENT_DEVICE and function in default_device._device_constructors():
        device = default_device.CURRENT_DEVICE
    if device is not None:
        if names_mps(device):
            return True, arguments, keywords | {"device": backing_device()}
        return False, arguments, keywords
    if function in (Tensor.cpu, Tensor.cuda):
        return False, arguments, keywords
    if function in (Tensor.to, Tensor.type_as):
        place = arguments[1] if len(arguments) > 1 else keywords.get("other", keywords.get("tensor"))
        if isinstance(place, Tensor):
            return is_on_mps(place), arguments, keywords
        if names_mps(place):
            return True, (arguments[0], backing_device(), *arguments[2:]), keywords
        if isinstance(place, str | torch.device) or type(place) is int:
            return False, arguments, keywords
    return None, arguments, keywords


def _mark_uninitialized(tensor: Any) -> None:
    if tensor.is_cpu and (storage := storage_of(tensor)) is not None:
        storage._metalloids_view = view_bytes(storage.data_ptr(), storage.nbytes())
        metalloid.mark_uninitialized(storage._metalloids_view)


def _grad(function: Callable[..., Any], arguments: tuple[Any, ...], _: dict[str, Any]) -> Any:
    """Autograd makes gradients where no mode sees it."""
    if (gradient := function(*arguments)) is not None:
        mark(gradient, is_on_mps(arguments[0]))
    return gradient


def _gradients(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Of `torch.autograd.grad`, which passes its inputs on as a tuple. Gradients may share their memory."""
    gradients = function(*arguments, **keywords)
    if not isinstance(gradients, tuple):
        return gradients
    placed = []
    for gradient, input_ in zip(gradients, arguments[1], strict=True):
        if gradient is not None and isinstance(input_, Tensor) and is_on_mps(gradient) != is_on_mps(input_):
            mark(gradient := gradient.clone(), is_on_mps(input_))
        placed.append(gradient)
    return tuple(placed)


def _to_numpy(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if is_on_mps(tensor := arguments[0]):
        if not keywords.get("force"):
            raise TypeError(
                "can't convert mps:0 device type tensor to numpy. "
                "Use Tensor.cpu() to copy the tensor to host memory first."
            )
        arguments = (tensor.clone(), *arguments[1:])
    return function(*arguments, **keywords)


def _repr(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    text = function(*arguments, **keywords)
    if not any_on_mps(arguments):
        return text
    text = re.sub(r",\s+device='cuda:\d+'", "", text)
    return re.sub(r",\s+\w+=|\)$", r", device='mps:0'\g<0>", text, count=1)


def _type(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """The name of a tensor's type includes its device."""
    tensor, wanted = arguments[0], arguments[1] if len(arguments) > 1 else keywords.get("dtype")
    if wanted is None:
        name = function(*arguments, **keywords)
        return f"torch.mps.{name.rpartition('.')[2]}" if is_on_mps(tensor) else name
    if isinstance(wanted, torch.dtype):
        return _call(function, arguments, keywords)
    if isinstance(wanted, str) and wanted.startswith("torch.mps."):
        return _call(Tensor.to, (tensor, MPS, getattr(torch, wanted.removeprefix("torch.mps.")).dtype), {})
    return function(_call(Tensor.cpu, (tensor,), {}) if is_on_mps(tensor) else tensor, *arguments[1:], **keywords)


def _pin_memory(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return function(*arguments, **keywords) if torch.cuda.is_available() else arguments[0].clone()


def _register_hook(function: Callable[..., Any], arguments: tuple[Any, ...], _: dict[str, Any]) -> Any:
    tensor, hook = arguments
    if not is_on_mps(tensor):
        return function(tensor, hook)
    return function(tensor, functools.wraps(hook)(lambda gradient: hook(placed_on_mps(gradient))))


def _parse_to(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Reads the arguments of `Module.to`, which may take the device from a tensor."""
    if arguments and names_mps(arguments[0]):
        arguments = (MPS, *arguments[1:])
    device, *rest = function(*arguments, **keywords)
    return (MPS if any_on_mps((*arguments, *keywords.values())) else device, *rest)


def _with_lengths(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """The lengths of packed sequences are always on the CPU."""
    data, lengths = _call(function, arguments, keywords)
    mark(lengths, on_mps=False)
    return data, lengths


_SPECIAL = {
    Tensor.grad.__get__: _grad,
    torch.autograd.grad: _gradients,
    Tensor.numpy: _to_numpy,
    Tensor.__array__: _to_numpy,
    Tensor.__repr__: _repr,
    Tensor.__format__: _repr,
    Tensor.type: _type,
    Tensor.pin_memory: _pin_memory,
    Tensor.register_hook: _register_hook,
    torch._C._nn._parse_to: _parse_to,
    torch._pack_padded_sequence: _with_lengths,
    torch._pad_packed_sequence: _with_lengths,
}
_MODE = _Mode()


def patch_mode(patches: Patches) -> None:
    global is_patched
    is_patched = True
    _enter()
    patches.callback(_leave)

    # Each thread has a stack of modes of its own, which starts empty.
    bootstrap = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def start_thread(thread: threading.Thread) -> None:
        _enter()
        bootstrap(thread)

    patches.set(threading.Thread, "_bootstrap_inner", start_thread)


@contextmanager
def seeing_calls() -> Iterator[None]:
    """For the program's own code when PyTorch calls it back, at which time the mode is off the stack."""
    if _MODE in torch.overrides._get_current_function_mode_stack():
        yield
    else:
        with _MODE:
            yield


def _enter() -> None:
    """Goes under the program's modes, which are popped in order, but over that of the default device, which stays."""
    modes = _pop_all()
    # `with torch.device(...)` pushes the same class without entering it, and pops it like any other.
    defaults = [mode for mode in modes if isinstance(mode, default_device.DeviceContext) and "old_device" in vars(mode)]
    for mode in (*defaults, _MODE, *(mode for mode in modes if mode not in (*defaults, _MODE))):
        torch.overrides._push_mode(mode)


def _leave() -> None:
    global is_patched
    is_patched = False
    for mode in _pop_all():
        if mode is not _MODE:
            torch.overrides._push_mode(mode)


def _pop_all() -> list[Any]:
    return [torch.overrides._pop_mode() for _ in range(torch._C._len_torch_function_stack())][::-1]
