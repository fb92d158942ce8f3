"""The errors that kernels report with `TORCH_REPORT_ERROR`, which PyTorch raises when it next waits for the GPU."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from metalloid.compat.torch import device

_MESSAGE = np.dtype([("file", "S128"), ("function", "S128"), ("text", "S250"), ("line", np.uint32)], align=True)
_MESSAGES = np.dtype([("count", np.uint32), ("messages", _MESSAGE, 30)], align=True)


def new_buffer() -> NDArray[np.uint8]:
    return np.zeros(_MESSAGES.itemsize, np.uint8)


def collect(buffer: NDArray[Any]) -> None:
    if (record := buffer.view(_MESSAGES)[0])["count"]:
        message = record["messages"][0]["text"].partition(b"\0")[0].decode(errors="replace")
        if not device.is_plugged_in:
            raise torch.AcceleratorError(message)  # No later call would.
        device.native().report_error(message.encode())
