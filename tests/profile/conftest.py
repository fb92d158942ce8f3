from functools import cache
from pathlib import Path

import pytest

import metalloid

SOURCE = Path(__file__).with_name("kernels.metal")


@pytest.fixture(scope="session")
def kernel():
    return cache(metalloid.load(SOURCE).kernel)


@pytest.fixture(scope="session")
def line_of():
    lines = SOURCE.read_text().splitlines()
    return lambda words: next(number for number, line in enumerate(lines, 1) if words in line)
