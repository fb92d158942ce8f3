import functools
from pathlib import Path

import pytest

import metalloid


@pytest.fixture(scope="session")
def library():
    return metalloid.load(Path(__file__).with_name("kernels.metal"))


@pytest.fixture(scope="session")
def device(pytestconfig):
    if not (name := pytestconfig.getoption("device")).startswith("cuda"):
        pytest.skip("needs an NVIDIA GPU, and the option --device cuda")
    return name


@pytest.fixture(scope="session")
def kernel(library, device):
    """Gives a kernel of `kernels.metal` on the GPU, compiled once."""
    return functools.cache(functools.partial(library.kernel, device=device))
