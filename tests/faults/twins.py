"""Faulty kernels and their corrected twins.

A case is a folder with `bad.metal`, `good.metal` and `case.py`. The last names the fault's KIND and its LINES,
describes the dispatch, makes its `args()` and maybe `textures()`, and can `verify()` the result.
"""

import runpy
from pathlib import Path

import metalloid

FOLDERS = {path.parent.name: path.parent for path in sorted(Path(__file__).parent.glob("cases/*/case.py"))}
CASES = {name: runpy.run_path(str(folder / "case.py")) for name, folder in FOLDERS.items()}


def inputs(name):
    """The buffers, and then the textures' arrays if the case has any, as `verify()` takes them."""
    return [CASES[name][maker]() for maker in ("args", "textures") if maker in CASES[name]]


def dispatch(name, library, arguments, images=(), timeout=None):
    case = CASES[name]
    library.kernel("k", target=case.get("TARGET", "m1"))(
        *arguments,
        textures=[metalloid.Texture(image) for image in images],
        grid=case["GRID"],
        threadgroup=case["THREADGROUP"],
        threadgroup_memory=case.get("THREADGROUP_MEMORY", ()),
        timeout=timeout,
    )


def load(name, twin):
    return metalloid.load(FOLDERS[name] / f"{twin}.metal")
