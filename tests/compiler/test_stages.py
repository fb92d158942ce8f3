"""Any stage of any mode can be printed and timed."""

import pytest

import metalloid

SOURCE = """#include <metal_stdlib>
kernel void halve(device float* x, uint i [[thread_position_in_grid]]) {
    if (i < 7) x[i] = metal::simd_sum(x[i]) / 2;
}"""


@pytest.fixture(scope="module")
def kernel():
    return metalloid.compile(SOURCE).kernel("halve", device="cpu")


@pytest.mark.parametrize("mode", ["plain", "checked", "screened", "profiled", "covered", "traced"])
def test_each_mode_goes_from_clang_to_assembly(kernel, mode):
    stages = kernel.stages(mode=mode, machine="aarch64")
    first, *_, last = stages
    assert (first, last) == ("clang", "asm")
    assert ("mtl.event" in stages["lowered"] or "mtl.counter" in stages["lowered"]) == (mode != "plain")
    assert ".4s" in stages["asm"]
    assert stages.seconds["defined/bind_parameters"] >= 0
    assert stages.seconds["optimised/optimise"] > 0


@pytest.mark.parametrize("machine", ["avx2", "sm_80"])
def test_a_stage_is_what_its_last_pass_leaves(kernel, machine):
    stages = kernel.stages(machine=machine, every_pass=True)
    names = list(stages)
    assert stages[names[names.index("lowered") - 1]] == stages["lowered"] != stages["simplified/make_reducible"]
    assert "lowered/cse_and_dce" in names and ("lowered/cse_and_dce-2" in names) == (machine == "avx2")
    assert [name for name in names if "/" not in name] == list(kernel.stages(machine=machine))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "fast"}, "choose from plain, checked, profiled, covered"),
        ({"mode": "checked", "machine": "sm_90"}, "checked code runs on a CPU"),
        ({"machine": ["avx2"]}, r"no machine .*aarch64.*sm_90"),
    ],
)
def test_wrong_options(kernel, options, message):
    with pytest.raises(metalloid.Error, match=message):
        kernel.stages(**options)


@pytest.mark.parametrize("device", ["gpu", "cpu:0", "cuda:", "cuda:one", 0])
def test_wrong_devices(device):
    with pytest.raises(metalloid.Error, match=r"there is no device .*choose 'cpu', 'cuda', or 'cuda:1'"):
        metalloid.compile(SOURCE).kernel("halve", device=device)
