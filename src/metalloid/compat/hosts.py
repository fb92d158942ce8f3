"""Which of our modules serves which module of a host."""

PATCHED = {
    "tinygrad": "metalloid.compat.tinygrad",
    "tinygrad.runtime.support.compiler_cpu": "metalloid.compat.tinygrad.clang",
    "platform": "metalloid.compat.platform",
    "mlx.core": "metalloid.compat.mlx.patching",
    "torch": "metalloid.compat.torch.patching",
    "torch.utils.cpp_extension": "metalloid.compat.torch.cpp_extension",
}
"""Once the host's module is imported, our module's `patch(patches)` changes it."""

PLUG_INS = {"torch": ("TORCH_DEVICE_BACKEND_AUTOLOAD", "_import_device_backends")}
"""Hosts whose import loads other packages, which must find the patches: the switch for that, and the function."""

STAND_INS = {
    "Metal": "metalloid.compat.metal",
    "Foundation": "metalloid.compat.metal.foundation",
    "Cocoa": "metalloid.compat.metal.foundation",
    "objc": "metalloid.compat.metal.objc",
    "libdispatch": "metalloid.compat.metal.libdispatch",
    "metalcompute": "metalloid.compat.metalcompute",
}
"""Modules that only a Mac has. Importing one gives our module."""
