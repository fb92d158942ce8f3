"""What can be told of the NVIDIA back end with no GPU: its PTX assembles, and has the instructions that it should."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import metalloid
from benchmarks.workloads import KERNELS, WORKLOADS
from tests.cuda.products import library_for
from tests.random_kernels import printer
from tests.random_kernels.generator import generate
from tests.real.compiled import libraries as compiled

MACHINES = ("sm_75", "sm_80", "sm_90")
HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def assemble(tmp_path_factory):
    """Gives what ptxas says of the code's resources."""
    wheel = importlib.util.find_spec("nvidia")
    folders = [f"{root}/cuda_nvcc/bin" for root in (wheel.submodule_search_locations if wheel else ())]
    ptxas = shutil.which("ptxas", path=os.pathsep.join([*folders, os.environ["PATH"]]))
    if sys.platform != "linux":
        pytest.skip("NVIDIA has no ptxas for this system")
    folder = tmp_path_factory.mktemp("ptx")

    def run(ptx, machine):
        assert f".target {machine}" in ptx and "activemask" not in ptx
        (folder / "kernel.ptx").write_text(ptx)
        done = subprocess.run([ptxas, "-v", "-arch", machine, "kernel.ptx"], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


def ptx_of(library, name, machine="sm_90", threadgroup=32, **options):
    return library.kernel(name, device="cpu", **options).stages(threadgroup=threadgroup, machine=machine)["ptx"]


def test_a_product_that_apples_compiler_built_uses_tensor_cores(assemble):
    apples, name = compiled.library("mlx-14"), "steel_gemm_fused_nn_float16_float16_bm32_bn32_bk16_wm2_wn2"
    ptx = ptx_of(apples, name, threadgroup=(32, 2, 2), constants={each.index: 0 for each in apples.constants_of(name)})
    assert "mma.sync" in ptx
    assemble(ptx, "sm_90")


@pytest.mark.parametrize(
    ("machine", "groups", "uses_warpgroups"), [("sm_90a", 4, True), ("sm_90a", 2, False), ("sm_90", 4, False)]
)
def test_only_hopper_multiplies_tensors_by_warpgroups(assemble, machine, groups, uses_warpgroups):
    ptx = ptx_of(library_for(32, 48, groups), "product", machine, threadgroup=32 * groups)
    assert ("wgmma.mma_async" in ptx) == uses_warpgroups
    assert "serialized" not in assemble(ptx, machine)


@pytest.mark.parametrize(("name", "swaps"), [("turn_halves", 2), ("turn_floats", 2)])
def test_stores_that_turn_a_tile_are_skewed_across_the_banks(library, name, swaps):
    emitted = library.kernel(name, device="cpu").stages(threadgroup=128, machine="sm_90")["emitted"]
    assert len(re.findall(r"select i1 \S+, (half|float) ", emitted)) == 8 * swaps


def test_a_guard_does_not_wrap_from_far_before_a_buffer_of_bytes_into_it():
    source = "kernel void k(device uchar* a, device const int* x) { a[long(x[0]) - 1000000000] = 1; }"
    assert re.search(r"add\.s64 .*, -1000000000;", ptx := ptx_of(metalloid.compile(source), "k"))
    assert not re.search(r"add\.s32 .*, -1000000000;", ptx)


def test_every_kernel_of_the_gpus_tests_assembles(library, assemble):
    for number, name in enumerate(library.names):
        machine = MACHINES[number % 3]
        assemble(ptx_of(library, name, machine, threadgroup=(7, 5)), machine)


@pytest.mark.parametrize(("name", "machine"), [*zip(WORKLOADS, MACHINES * 3, strict=False)])
def test_benchmarks_assemble_within_64_registers(name, machine, assemble):
    ptx = ptx_of(metalloid.load(KERNELS / f"{name}.metal"), name, machine, WORKLOADS[name](small=True).threadgroup)
    assert int(re.search(r"Used (\d+) registers", assemble(ptx, machine))[1]) <= 64


@pytest.mark.parametrize("seed", range(18))
def test_random_kernels_assemble(seed, assemble):
    program, machine = generate(seed).program, MACHINES[seed % 3]
    library = metalloid.compile(printer.source(program))
    options = {"guards": seed % 2, "constants": printer.constants(program)}
    assemble(ptx_of(library, printer.KERNEL_NAME, machine, program.dispatch.threadgroup, **options), machine)


# 3 x 2 tiles and 3 steps are 18 products. Rows pair up, leaving one, and so do steps where the sums are floats.
@pytest.mark.parametrize(
    ("name", "machine", "options", "expected"),
    [
        ("product_half", "sm_90", {}, {"m16n8k16.f16": 4, "m16n8k8.f16": 4}),
        ("product_half", "sm_75", {}, {"m16n8k8.f16": 12}),
        ("product_half_sums", "sm_80", {}, {"m16n8k8.f16": 12}),
        ("product_widened", "sm_80", {}, {"m16n8k16.f16": 4, "m16n8k8.f16": 4}),
        ("product_bfloat", "sm_80", {}, {"m16n8k16.bf16": 4, "m16n8k8.bf16": 4}),
        ("product_bfloat", "sm_75", {}, {}),
        ("product_float", "sm_90", {}, {}),
        ("product_float", "sm_90", {"tf32": True}, {"m16n8k8.tf32": 12}),
    ],
)
def test_tiles_are_fused_for_the_tensor_cores(library, assemble, name, machine, options, expected):
    ptx = ptx_of(library, name, machine, **options)
    assemble(ptx, machine)
    found = [".".join(pair) for pair in re.findall(r"mma\.sync\.aligned\.(\w+)\.row\.col\.f32\.(\w+)", ptx)]
    assert {shape: found.count(shape) for shape in found} == expected


@pytest.mark.parametrize(("name", "turned"), [("staged_00", 2), ("staged_01", 0), ("staged_10", 4)])
def test_tiles_in_threadgroup_memory_are_loaded_together_and_already_turned(library, name, turned):
    loads = re.findall(r"ldmatrix\S*\.x(\d)(\.trans)?", ptx_of(library, name))
    assert sorted(count for count, _ in loads) == ["1", "1", "2", "2"]
    assert sum(bool(turns) for _, turns in loads) == turned


def test_guards_on_aligned_accesses_need_no_thread_memory(library):
    assert ".local" not in ptx_of(library, "gather_rows")


def test_a_loop_that_votes_is_never_tried_ahead_of_its_guards(library):
    stages = {
        name: library.kernel(name, device="cpu").stages(threadgroup=32, machine="sm_90")["emitted"]
        for name in ("gather_rows", "masked_sums")
    }
    assert "retry" in stages["gather_rows"] and "retry" not in stages["masked_sums"]


def test_a_vector_moves_in_one_instruction_and_a_packed_one_needs_no_alignment(library):
    ptx = ptx_of(library, "copy_vectors", guards=False)
    assert re.search(r"ld\.global\.v(4\.b32|2\.b64)", ptx) and re.search(r"st\.global\.v(4\.b32|2\.b64)", ptx)
    packed = """kernel void k(device char* p, constant uint& i) {
        *(device packed_char4*)p = *(device packed_char4*)(p + 3 * i + 1);
    }"""
    assert not re.search(r"ld\.global\.[bu]32", ptx_of(metalloid.compile(packed), "k", guards=False))


def test_denormal_halves_are_kept_and_denormal_floats_are_not(library):
    assert re.search(r"add(\.rn)?\.f16", ptx_of(library, "add_halves"))
    assert re.search(r"mul(\.rn)?\.ftz\.f32", ptx_of(library, "scale"))


def test_only_branches_that_a_collective_operation_depends_on_become_masks(library):
    reduce = ptx_of(metalloid.load(KERNELS / "reduce.metal"), "reduce", threadgroup=256)
    assert "bar.sync" in reduce and "vote" not in reduce
    assert "vote.sync.ballot" in ptx_of(library, "divergent_barrier", threadgroup=96)


def test_the_command_line_prints_ptx(assemble):
    command = [
        sys.executable,
        "-m",
        "metalloid",
        "compile",
        HERE / "kernels.metal",
        "--kernel",
        "scale",
        "--emit",
        "ptx",
    ]
    assemble(subprocess.run(command, capture_output=True, text=True, check=True).stdout, "sm_90")
    assemble(subprocess.run([*command, "--machine", "sm_75"], capture_output=True, text=True).stdout, "sm_75")


def test_a_target_with_wider_simdgroups_is_refused(library):
    with pytest.raises(metalloid.Error, match="64 wide: choose an Apple GPU"):
        library.kernel("scale", device="cuda", target="radeon-pro-vega-64")


@pytest.mark.parametrize(
    ("prelude", "message"),
    [("", "there is no NVIDIA GPU to run on"), ("sys.modules['cuda.bindings.driver'] = None", "metalloid[cuda]")],
)
@pytest.mark.skipif(sys.platform != "linux", reason="there are no cuda-bindings for this system")
def test_without_a_gpu_the_error_says_so(prelude, message):
    program = f"import sys, metalloid.cli\n{prelude}\nsys.exit(metalloid.cli.main())"
    arguments = ["compile", HERE / "kernels.metal", "--kernel", "scale", "--device", "cuda"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", program, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
