"""Runs tinygrad as it runs on a Mac."""

import sys
from importlib import import_module

from metalloid.compat.patches import Patches


def patch(patches: Patches) -> None:
    """`ops_metal` serves versions 0.10.3 to 0.14. Up to 0.9, tinygrad's own module runs on our stand-in for PyObjC."""
    if hasattr(import_module("tinygrad.device"), "ProfileDeviceEvent"):
        ours = import_module(f"{__name__}.ops_metal")
        patches.set_item(sys.modules, "tinygrad.runtime.ops_metal", ours)
        patches.set(import_module("tinygrad.runtime"), "ops_metal", ours)
