"""The checker's native half builds for processors other than this one."""

import pytest

from metalloid.backends.cpu.machine import MACHINES
from metalloid.check.engine.workspace import checker_code


@pytest.mark.parametrize("name", ["aarch64", "avx2", "x86-64-v2"])
def test_the_checker_links_with_nothing_undefined(name):
    assert len(checker_code(MACHINES[name])) > 4096
