"""Python and C agree on what they share."""

import pytest

from metalloid.backends.cpu.machine import MACHINES
from metalloid.backends.outcome import FaultKind
from metalloid.check.probes import Action
from metalloid.profile.plan import Space, Use
from tests.native.bindings import BINDINGS, PACKAGE, Source, generate


@pytest.mark.parametrize("machine", ["avx2", "aarch64"])
@pytest.mark.parametrize("module", BINDINGS)
def test_a_mirror_is_what_clang_reads_in_the_c_file(module, machine):
    assert (PACKAGE / module).read_text() == generate(module, MACHINES[machine]), "run python -m tests.native.bindings"


@pytest.mark.parametrize(
    ("enum", "path", "prefix"),
    [
        (FaultKind, "backends/cpu/native/abi.h", "FAULT_"),
        (Action, "check/native/checker.c", ""),
        (Space, "profile/native/profiler.c", ""),
        (Use, "profile/native/profiler.c", ""),
    ],
)
def test_an_enumeration_of_the_compiler_has_the_same_numbers_in_c(enum, path, prefix):
    numbers = {prefix + each.name: each.value for each in enum}
    assert Source(path, MACHINES["avx2"]).evaluate(list(numbers)) == numbers
