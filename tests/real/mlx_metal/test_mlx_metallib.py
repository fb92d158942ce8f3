import pytest

import metalloid
from tests.real.compiled.libraries import path_of

pytestmark = pytest.mark.checks_itself


def test_the_header_of_mlxs_own_library():
    path = path_of("mlx-14")
    header = metalloid.read_metallib(path)
    # The wheel's own tag says macOS 14.0, whose language is 3.1.
    assert (header.system, header.release, header.std) == ("macOS", "14.0", "metal3.1")
    assert metalloid.MetallibFunction("vv_Addfloat32", "kernel", "metal3.1") in header.functions
    assert len({function.name for function in header.functions}) == len(header.functions) > 10_000
    assert metalloid.load(path).names == [function.name for function in header.functions]
