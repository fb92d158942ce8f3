import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import formats
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import metalloid
from metalloid.backends.cpu import device as cpu
from metalloid.driver import compile_process

MAIN = """\
#include <metal_stdlib>
#include "../shared parts/put.h"
#include "./alias/put.h"
#if !__has_include("present.h") || __has_include("absent.h")
#error the files are not as they were
#endif
using namespace metal;
kernel void number(device uint* out, uint3 at [[thread_position_in_grid]], uint3 size [[threads_per_grid]],
                   uint inner [[thread_index_in_threadgroup]]) {
    put(out, (at.z * size.y + at.y) * size.x + at.x, inner + BASE);
}
kernel void count(device uint* out, uint3 at [[thread_position_in_grid]], uint3 size [[threads_per_grid]],
                  uint inner [[thread_index_in_threadgroup]], uint3 group [[threads_per_threadgroup]]) {
    threadgroup uint lanes[1024];
    lanes[inner] = simd_sum(1u);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    put(out, (at.z * size.y + at.y) * size.x + at.x, lanes[group.x * group.y * group.z - 1 - inner]);
}
kernel void texel(texture2d<float> image, device float* out) { *out = image.read(uint2(1, 0)).x; }
"""
HEADER = b"#pragma once\r\n// caf\xe9\r\nvoid put(device uint* out, uint at, uint x) {\r\n    out[at] = x;\r\n}\r\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Its sources are gone even before it is saved."""
    root = tmp_path_factory.mktemp("sources")
    for folder in "src", "shared parts":
        (root / folder).mkdir()
    (root / "src" / "main.metal").write_text(MAIN)
    (root / "src" / "present.h").touch()
    (root / "src" / "alias").symlink_to(root / "shared parts")
    (root / "shared parts" / "put.h").write_bytes(HEADER)
    library = metalloid.load(root / "src" / "main.metal", defines={"BASE": 7})
    shutil.rmtree(root)
    path = tmp_path_factory.mktemp("saved") / "the library.mtllib"
    library.save(path)
    assert list(path.parent.iterdir()) == [path]
    return path


@pytest.fixture
def no_compiling(monkeypatch, tmp_path):
    monkeypatch.setenv("METALLOID_CACHE_DIR", str(tmp_path / "empty cache"))
    monkeypatch.setattr(cpu, "GENERIC_SECONDS", float("inf"))
    for step in "start", "run":
        monkeypatch.setattr(compile_process, step, lambda *_: pytest.fail("it compiles"))


def test_another_installation_runs_it_with_an_empty_cache_and_starts_no_process(saved, tmp_path):
    shutil.copytree(Path(metalloid.__file__).parent, tmp_path / "metalloid", copy_function=shutil.copyfile)
    program = f"""if True:
        import sys, numpy as np, metalloid
        from metalloid.backends.cpu import machine
        host = machine.host_machine()
        machine.best_machine = lambda _: machine.MACHINES["avx2"] if host == machine.MACHINES["avx512"] else host
        machine.host_machine.cache_clear()
        sys.addaudithook(lambda event, _: event in ("subprocess.Popen", "os.posix_spawn") and print(event))
        library, out = metalloid.load({str(saved)!r}), np.zeros(3, np.uint32)
        kernel = library.kernel("number", device="cpu")
        kernel(out, grid=3)
        print(metalloid.__file__, out, kernel.max_total_threads_per_threadgroup, library.parameters("texel")[1].name)"""
    environment = os.environ | {"METALLOID_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{tmp_path}/metalloid/__init__.py [7 8 9] 1024 image\n", "")


@pytest.mark.parametrize(
    ("grid", "threadgroup"),
    [
        ((100, 1, 1), (32, 1, 1)),
        ((2048, 1, 1), (1024, 1, 1)),
        ((70, 3, 1), (50, 1, 1)),
        ((16, 16, 1), (8, 8, 1)),
        ((13, 11, 7), (5, 3, 4)),
        ((1, 1030, 1), (1, 1024, 1)),
        ((2, 2, 300), (1, 1, 256)),
    ],
)
def test_the_saved_code_serves_any_threadgroup(saved, no_compiling, grid, threadgroup):
    at = np.indices(grid[::-1])[::-1]
    extent, size = np.reshape(grid, (3, 1, 1, 1)), np.reshape(threadgroup, (3, 1, 1, 1))
    (x, y, z), (width, height, depth) = at % size, np.minimum(size, extent - at // size * size)
    inner, threads = (z * height + y) * width + x, width * height * depth
    lanes = np.minimum(32, threads - (threads - 1 - inner) // 32 * 32)
    for name, expected in ("number", inner + 7), ("count", lanes):
        out = np.zeros(grid[::-1], np.uint32)
        metalloid.load(saved).kernel(name, device="cpu")(out, grid=grid, threadgroup=threadgroup)
        assert_array_equal(out, expected)


def test_the_saved_code_serves_any_pixel_format_and_keeps_its_guards(saved, no_compiling):
    library, out = metalloid.load(saved), np.zeros(1, np.float32)
    for image in np.uint8([[0, 255]]), np.float16([[0, 1]]):
        library.kernel("texel", device="cpu")(out, textures=[metalloid.Texture(image)], grid=1)
        assert out[0] == 1
    with pytest.warns(metalloid.FaultWarning, match="put.h:4:"):
        library.kernel("number", device="cpu")(np.zeros(3, np.uint32), grid=4)


def test_code_for_other_processors(tmp_path, request):
    library = metalloid.compile("kernel void one(device int* out) { *out = 1; }")
    library.save(tmp_path / "one.mtllib", machines=["x86-64-v2", "aarch64"])
    assert list(formats.split((tmp_path / "one.mtllib").read_bytes())[0]["pools"]) == ["x86-64-v2", "aarch64"]
    request.getfixturevalue("no_compiling")
    metalloid.load(tmp_path / "one.mtllib").kernel("one", device="cpu")(out := np.zeros(1, np.int32), grid=1)
    assert out[0] == 1


def test_a_kernel_that_has_run_for_long_gets_code_of_its_own_which_is_then_saved_too(saved, monkeypatch, tmp_path):
    def code():
        library.save(tmp_path / "again.mtllib", kernels=())
        return set(formats.split((tmp_path / "again.mtllib").read_bytes())[0]["modules"][0]["kernels"][0]["code"])

    monkeypatch.setattr(cpu, "GENERIC_SECONDS", 1e-9)
    library, out = metalloid.load(saved), np.zeros(3, np.uint32)
    before, kernel = code(), library.kernel("number", device="cpu")
    for _ in range(2):
        kernel(out, grid=3)
    assert out.tolist() == [7, 8, 9]
    assert len(code() - before) == 1


def test_it_is_checked_and_profiled_with_its_lines(saved):
    kernel = metalloid.load(saved).kernel("number")
    (finding,) = kernel.check(np.zeros(3, np.uint32), grid=4).findings
    assert (finding.kind, Path(finding.file).name, finding.line) == ("out-of-bounds", "put.h", 4)
    assert finding.source_line == "    out[at] = x;"
    lines = kernel.profile(np.zeros(4, np.uint32), grid=4).lines
    assert [line.source for line in lines if line.counters["device_bytes_written"] == 16] == ["    out[at] = x;"]


def test_it_never_reads_the_files_of_the_machine_that_opens_it(tmp_path):
    (tmp_path / "local.h").write_text("kernel void scale() {}")
    manifest, sections = formats.split(formats.VERSION_1.read_bytes())
    sections, manifest["modules"][1]["source"] = formats.append(sections, f'#include "{tmp_path}/local.h"'.encode())
    sections, reference = formats.append(sections, b"text")
    manifest["modules"][1]["files"] = {f"/../..{tmp_path}/written.h": reference}
    with pytest.raises(metalloid.CompileError, match=r"local.h' file not found"):
        metalloid.compile(formats.join(manifest, sections), saved_code=False).kernel("scale")
    assert [path.name for path in tmp_path.iterdir()] == ["local.h"]


def test_a_file_of_version_1_still_runs():
    """Its machine code is stale, so all comes from its sources. Never write this file again."""
    library = metalloid.load(formats.VERSION_1)
    assert (library.names, library.stds) == (["scale", "version"], ["metal2.4", "metal3.1"])
    assert library.constants == [metalloid.FunctionConstant("bias", 3, "int")]
    assert library.parameters("scale")[1].dtype.fields["offsets"][1] == 8
    x = np.float32([1, 2])
    library.kernel("scale")(x, {"factor": 3, "offsets": (0, 1)}, grid=2)
    assert x.tolist() == [-4, -7]


def test_the_file_is_as_documented(saved):
    manifest, sections = formats.split(saved.read_bytes())
    (module,) = manifest["modules"]
    assert formats.section(sections, module["source"]) == MAIN.encode()
    assert (
        formats.section(sections, module["files"][str(Path(module["folder"]).parent / "shared parts/put.h")]) == HEADER
    )
    assert (module["defines"], module["std"], module["system"]) == ([["BASE", "7"]], "metal4.1", "macos")
    (parameter,) = json.loads(formats.section(sections, module["kernels"][0]["reflection"]))["parameters"]
    assert (parameter["name"], parameter["type"], parameter["layout"]["size"]) == ("out", "device uint*", 4)


@pytest.mark.parametrize(
    ("target", "options", "version"),
    [("m1", {}, 310), ("a13", {}, 310), ("a12", {}, 240), ("m1", {"deployment_target": "macos13"}, 240)],
)
def test_a_target_gets_the_newest_variant_that_it_loads(target, options, version):
    kernel = metalloid.load(formats.VERSION_1, **options).kernel("version", {"bias": 1}, target=target)
    kernel(out := np.zeros(1, np.int32), grid=1)
    assert (out[0], kernel.std) == (version + 1, f"metal{version / 100}")


def test_what_no_variant_serves_is_refused():
    library = metalloid.compile("kernel void k() {}", std=["metal3.1", "metal4.0"])
    with pytest.raises(metalloid.LibraryError, match=r"only for metal3.1 and later, and Apple A8 GPU .* metal2.4"):
        library.kernel("k", target="a8")
    with pytest.raises(metalloid.LibraryError, match=r"it needs metal2\.4"):
        metalloid.load(formats.VERSION_1, deployment_target="macos11")
    with pytest.raises(metalloid.LibraryError, match="saved for macOS, and not ios18"):
        metalloid.load(formats.VERSION_1, deployment_target="ios18")
    for options in {"defines": {"SIGN": 1}}, {"fast_math": False}:
        with pytest.raises(metalloid.LibraryError, match="other macros or other maths"):
            metalloid.load(formats.VERSION_1, **options)


def test_linked_sources_keep_their_own_constants(tmp_path, request):
    source = "constant int {0} [[function_constant(0)]]; kernel void get_{0}(device int* out) {{ *out = {0}; }}"
    a, b = (metalloid.compile(source.format(name)) for name in "ab")
    with pytest.raises(metalloid.LibraryError, match="have a kernel 'get_a'"):
        metalloid.link([a, metalloid.compile(source.format("a"))])
    with pytest.raises(metalloid.DispatchError, match="needs a value"):
        a.save(tmp_path / "a.mtllib", "get_a")
    metalloid.link([a, b]).save(tmp_path / "both.mtllib", constants={"a": 1, "b": 2})

    request.getfixturevalue("no_compiling")
    library, out = metalloid.load(tmp_path / "both.mtllib"), np.zeros(2, np.int32)
    for name, place in ("get_a", out[:1]), ("get_b", out[1:]):
        library.kernel(name, {"a": 1, "b": 2}, device="cpu")(place, grid=1)
    assert out.tolist() == [1, 2]


def test_a_library_for_ios_opens_from_any_bytes_and_not_for_macos():
    library = metalloid.compile("kernel void k() {}", deployment_target="ios16", include_dirs=None)
    library.save(file := io.BytesIO(), kernels=())
    for data in file.getbuffer(), bytearray(file.getvalue()):
        assert metalloid.compile(data, deployment_target="tvos17").names == ["k"]
    with pytest.raises(metalloid.LibraryError, match="saved for iOS, and not macos15"):
        metalloid.compile(file.getvalue(), deployment_target="macos15")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda library: library.save(io.StringIO()), "open for writing bytes"),
        (lambda library: library.save(io.BufferedReader(io.BytesIO())), "open for writing bytes"),
        (lambda library: library.save(io.BytesIO(), kernels=3), "no kernel 3"),
        (lambda library: library.save(io.BytesIO(), machines=[["avx2"]]), "cannot hold code for"),
        (lambda _: metalloid.load(io.BytesIO()), "takes a path"),
        (lambda _: metalloid.read_metallib(None), "takes a path"),
        (lambda _: metalloid.compile("", include_dirs=[1]), "include_dirs= takes a path"),
    ],
)
def test_arguments_of_the_wrong_type(call, message):
    with pytest.raises(metalloid.Error, match=message):
        call(metalloid.load(formats.VERSION_1))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(28, "No space left on device")

    (tmp_path / "old.mtllib").write_text("old")
    library = metalloid.load(formats.VERSION_1)
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(metalloid.LibraryError, match="No space"):
        library.save(tmp_path / "old.mtllib", kernels=())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.mtllib", "old")]
