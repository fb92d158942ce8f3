"""The libraries that Apple's compiler built for MLX and PyTorch, from their wheels for macOS."""

import re
from dataclasses import replace
from functools import cache

import metalloid
from tests.real.packages import Package

# The other spelling of its name gives it a folder apart from that of the headers.
MLX_14 = Package(
    "mlx_metal",
    "0.32.5",
    "c662c3543b9c5da2cbe121269cdf099d14447a48dac2d4d3e96965df3629c787",
    ("lib/mlx.metallib",),
    platform="macosx_14_0_arm64",
)
MLX_26 = replace(
    MLX_14, sha256="b63657c86bcdce634536717b2415464da7b944ef09134cb96e90b3dc8ad043eb", platform="macosx_26_0_arm64"
)
PYTORCH = Package(
    "torch",
    "2.13.0",
    "2fe228aba290d14b9f31b049be550dbd469c3fd3013d7a19705b30454da97027",
    ("lib/libtorch_cpu.dylib",),
    platform="macosx_14_0_arm64",
    python="3.12",
)
PACKAGES = {"mlx-14": MLX_14, "mlx-26": MLX_26, "pytorch": PYTORCH}


def path_of(name):
    return PACKAGES[name].folder() / PACKAGES[name].members[0]


@cache
def library(name):
    if name != "pytorch":
        return metalloid.load(path_of(name))
    # It is a section of the shared library: the first of two that have the same kernels.
    data = path_of(name).read_bytes()
    start = data.index(b"MTLB\x01")
    return metalloid.compile(data[start : start + int.from_bytes(data[start + 16 : start + 24], "little")])


def family(kernel):
    """Its name without types and sizes."""
    return re.sub(r"b?float|half|u?(int|long|short|char)|bool|complex|[\d_]", "", kernel)
