"""Runs tinygrad as it runs on a Mac."""

import sys
import warnings
from importlib import import_module

from metalloid.compat.patches import Patches


def patch(patches: Patches) -> None:
    """Up to 0.9, tinygrad's own module runs on our stand-in for PyObjC."""
    host = import_module("tinygrad.device")
    if hasattr(host, "TinyELF"):
        ours = import_module(f"{__name__}.ops_metal")
        patches.set_item(sys.modules, "tinygrad.runtime.ops_metal", ours)
        patches.set(import_module("tinygrad.runtime"), "ops_metal", ours)
    elif hasattr(host, "ProfileDeviceEvent"):  # It would pick another device, and say nothing.
        warnings.warn("this tinygrad finds no METAL device under metalloid: upgrade it to 0.14", stacklevel=1)
