"""The checker's native half builds for processors other than this one."""

import pytest

from metalloid.backends.cpu.image import build_image
from metalloid.backends.cpu.machine import MACHINES
from metalloid.check.engine.workspace import CHECKER_SOURCE


@pytest.mark.parametrize("name", ["aarch64", "avx2", "x86-64-v2"])
def test_the_checker_links_with_nothing_undefined(name):
    assert len(build_image(CHECKER_SOURCE, MACHINES[name])) > 4096
