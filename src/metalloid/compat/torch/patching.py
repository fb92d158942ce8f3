"""Puts the drop-in in its host's place."""

import warnings
from typing import NoReturn

import torch

import metalloid
from metalloid.compat.patches import Patches
from metalloid.compat.torch.backend import patch_backend
from metalloid.compat.torch.composites import patch_composites
from metalloid.compat.torch.device import plug_in
from metalloid.compat.torch.shader import compile_shader, load_metallib


def patch(patches: Patches) -> None:
    patches.set(torch.mps, "compile_shader", compile_shader)
    patches.set(torch.mps, "load_metallib", load_metallib)
    try:
        plug_in(patches)
    except metalloid.Error as error:
        warnings.warn(message := str(error), RuntimeWarning, stacklevel=1)

        def refuse() -> NoReturn:
            raise metalloid.Error(message)

        # A program that never asks for the device runs, and one that asks must not take this for a Mac with no GPU.
        patches.set(torch.backends.mps, "is_available", refuse)
        patches.set(torch.mps, "is_available", refuse)
    else:
        patch_backend(patches)
        patch_composites(patches)
