"""A few cases of llama.cpp's own tests. `python -m tests.programs.llama_cpp` runs them all."""

import shutil

import pytest

from tests.programs import llama_cpp

OPERATIONS = ("ADD(", "SOFT_MAX(", "RMS_NORM(", "GET_ROWS(")


@pytest.mark.skipif(not (shutil.which("cmake") and shutil.which("make")), reason="there is no CMake, or no make")
def test_llama_cpp_builds_by_its_own_cmake_and_passes_a_sample(tmp_path):
    program = llama_cpp.build(tmp_path, jobs=2, level="-O0")
    supported = llama_cpp.supported_cases(program)
    assert len(supported) > 16000
    cases = [next(case for case in supported if case.startswith(operation)) for operation in OPERATIONS]
    passed, _, output = llama_cpp.run_cases(program, cases)
    assert passed == set(cases), output
