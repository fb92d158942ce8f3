"""Plugs the device "mps" into PyTorch's dispatcher. The device itself is in `native/`."""

import _thread
import ctypes
import gc
import os
import weakref
from collections.abc import Iterator
from functools import cache
from typing import Any

import torch

import metalloid
from metalloid.api.host_memory import view_bytes
from metalloid.compat.patches import Patches
from metalloid.compat.torch.building import load_device
from metalloid.compat.torch.operators import traits_of
from metalloid.dispatch import ledger
from metalloid.dispatch.gathering import open_gatherings

HAS_CUDA = torch.cuda.device_count() > 0

is_plugged_in = False
stream: Any = None
"""That of extensions, once one has used it."""
_parked: "weakref.WeakSet[Any]" = weakref.WeakSet()
"""The storages that were on "mps" when the device was unplugged."""


@ctypes.CFUNCTYPE(None, ctypes.c_size_t)  # type: ignore[untyped-decorator]
def _on_allocation(address: int) -> None:
    with torch._C.DisableTorchFunction():
        storage = torch.UntypedStorage._new_with_weak_ptr(address)
    # What is shorter than the checker's pattern might come to hold a part of it by chance.
    if storage.nbytes() >= 4:
        storage._metalloids_view = view_bytes(storage.data_ptr(), storage.nbytes())
        metalloid.mark_uninitialized(storage._metalloids_view)


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_size_t)  # type: ignore[untyped-decorator]
def _on_request(request: bytes, front: int, real: int) -> int | None:
    """An error waits, as a GPU's does, until the program waits for the GPU."""
    global stream
    if stream is None:
        from metalloid.compat.torch.extensions import Stream  # It loads all of Metal's API, which few programs need.

        stream = Stream()
    answer: int | None = None
    try:
        answer = getattr(stream, request.decode())(*(front, real) if front else ())
    except BaseException as error:
        stream.errors.append(error)
    while stream.errors:
        problem = stream.errors.pop(0)
        if isinstance(problem, KeyboardInterrupt):
            _thread.interrupt_main()
        native().report_error(f"{type(problem).__name__}: {problem}".encode(errors="replace"))
    return answer


@cache
def native() -> ctypes.PyDLL:
    library = load_device()
    for counter in library.allocated_bytes, library.allocated_blocks, library.count_operations, library.count_bytes:
        counter.restype = ctypes.c_int64
    # It reads the length of the list in place, so that allocations cost nothing while no block is open.
    length = ctypes.c_void_p(id(open_gatherings) + object.__basicsize__)
    ask = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_bool)(traits_of)
    library.register_device(HAS_CUDA, length, _on_allocation, _on_request, ask)
    ledger.meters.append(lambda: ledger.HostWork(library.count_operations(), library.count_bytes()))
    return library


def plug_in(patches: Patches) -> None:
    _set_plugged_in(True)
    patches.callback(_set_plugged_in, False)


def backing_device() -> Any:
    """Where the memory of "mps" lies."""
    name = os.environ.get("METALLOID_DEVICE", "")
    return torch.device(name if HAS_CUDA and name.startswith("cuda") else "cpu")


def behind(tensor: Any) -> Any:
    """The same memory as a tensor of the real device."""
    if not tensor.is_mps:
        return tensor
    if stream:
        stream.catch_up()
    with torch.inference_mode(tensor.is_inference()):
        twin = tensor.data
    native().look_behind(ctypes.c_void_p(twin._cdata))
    return twin


def _set_plugged_in(is_wanted: bool) -> None:
    """Without the device, its tensors are those of the real one. So no kernel for "mps" can pose as a reference."""
    global is_plugged_in
    is_plugged_in = is_wanted
    native().plug_in(is_wanted)
    if not (_parked if is_wanted else native().allocated_blocks()):
        return
    with torch._C.DisableTorchFunction():
        for tensor in _dense_tensors():
            if tensor.untyped_storage() in _parked if is_wanted else tensor.is_mps:
                _parked.add(tensor.untyped_storage())
                native().relabel(ctypes.c_void_p(tensor._cdata), is_wanted)
    if is_wanted:
        _parked.clear()


def _dense_tensors() -> Iterator[Any]:
    """All that the program can reach, but for those that autograd has saved."""
    classes = [torch.Tensor]
    for each in classes:
        classes += each.__subclasses__()
    real = {each for each in classes if each.__torch_dispatch__ is torch.Tensor.__torch_dispatch__}
    for tensor in [each for each in gc.get_objects() if type(each) in real]:
        if torch._C._has_storage(tensor) and not (tensor.is_nested or torch._is_functional_tensor(tensor)):
            yield tensor
            if tensor.is_leaf and tensor.grad is not None and torch._C._has_storage(tensor.grad):
                yield tensor.grad
