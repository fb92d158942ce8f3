"""Builds and runs native programs as a user would, through the command."""

import os
import subprocess
import sys
from pathlib import Path

from tests.real.packages import Package

SOURCES = Path(__file__).with_name("sources")
# The wheel has Apple's metal-cpp among its headers. This spelling of its name gives it a folder of its own.
_MLX = Package(
    "MLX-Metal",
    "0.32.5",
    "c662c3543b9c5da2cbe121269cdf099d14447a48dac2d4d3e96965df3629c787",
    ("include/metal_cpp/",),
    platform="macosx_14_0_arm64",
)


def metal_cpp():
    return _MLX.folder() / "include" / "metal_cpp"


def run(*command, folder=None, variables=None):
    environment = os.environ | (variables or {})
    words = list(map(str, command))
    return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)


def metalloid(*arguments, **options):
    return run(sys.executable, "-m", "metalloid", *arguments, **options)


def build(folder, *arguments, compiler="cc"):
    """Inputs are looked for among our sources. The build must be silent."""
    done = metalloid(compiler, *arguments, "-o", folder / "program", folder=SOURCES)
    assert (done.returncode, done.stderr) == (0, "")
    return folder / "program"


def line_of(file, text):
    [number] = [number for number, line in enumerate((SOURCES / file).read_text().splitlines(), 1) if text in line]
    return f"{file}:{number}"
