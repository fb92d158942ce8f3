"""Dispatches in files."""

import json
import subprocess
import sys
import zlib

import numpy as np
import pytest

import metalloid
from metalloid.capture import container
from tests.debug.tracing import HEADER, Source, command

EVERYTHING = """#include "gain.h"
constant float2 lift [[function_constant(3)]];
struct Options { uint skip; half more; };
kernel void k(device const float* in, device float* out, device float* alias, constant Options& options,
              device float* nothing, threadgroup float* spare, texture2d<float> image, sampler pick,
              texture2d<float, access::write> painted, uint id [[thread_position_in_grid]]) {
    spare[id] = in[id + options.skip] * GAIN * FACTOR + lift.x + options.more + (ulong(in) & 15) + (nothing != nullptr);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[id] = spare[3 - id] + image.sample(pick, float2(0.3f * id, 1.4f), level(0.7f)).b + isinf(lift.y);
    threadgroup_barrier(mem_flags::mem_device);
    alias[id] += 1;
    painted.write(float4(0.25f * id), uint2(id, 0));
}"""
CLIP = "kernel void k(device float* x, uint id [[thread_position_in_grid]]) { x[id] = max(x[id], 0.0f); }"


def test_all_of_a_dispatch_comes_back_without_its_files(tmp_path):
    (tmp_path / "gain.h").write_text("#define GAIN 3\n")
    (tmp_path / "k.metal").write_text(HEADER + EVERYTHING)
    kernel = metalloid.load(tmp_path / "k.metal", defines={"FACTOR": 2}).kernel("k", {"lift": (5, np.inf)}, target="m3")
    memory, painted = np.arange(32, dtype=np.float32), np.zeros((1, 4, 4), np.uint8)
    levels = [np.random.default_rng(size).integers(256, size=(size, size, 4), dtype=np.uint8) for size in (4, 2)]
    sampler = metalloid.Sampler(
        filter="linear", mip_filter="linear", t_address="repeat", lod_clamp=(0.5, 3), bias=-0.25
    )
    with metalloid.capturing(tmp_path / "new" / "folder") as saved:
        kernel(
            *(metalloid.Region(memory, 68, 8), memory[:4], memory[2:8].reshape(2, 3), {"skip": 2, "more": 0.5}, None),
            textures=[metalloid.Texture(levels, "bgra8Unorm"), painted],
            samplers=[sampler],
            grid=4,
            threadgroup_memory=16,
        )
    for name in "gain.h", "k.metal":
        (tmp_path / name).unlink()
    assert [each.name for each in saved] == ["0001-k.mtldispatch"]
    capture = metalloid.load_capture(saved[0])
    for mode in "__call__", "check", "profile", "trace":
        getattr(capture.kernel(), mode)(**(arguments := capture.arguments()))
        assert arguments["buffers"]["out"].tolist() == memory[:4].tolist()
        assert arguments["buffers"]["alias"].tolist() == memory[2:8].reshape(2, 3).tolist()
        assert arguments["textures"]["painted"].array.tolist() == painted.tolist()
    assert "m3" in repr(capture.kernel()) and arguments["samplers"]["pick"]._state == sampler._state


def test_addresses_tables_and_unwritten_memory(tmp_path):
    source = Source("""struct Node { device float* values; };
    [[visible]] float negate(float x) { return -x; }
    kernel void k(constant Node& node, visible_function_table<float(float)> table, device float* out,
        device float* fresh) {
        out[0] = table[1](node.values[2]);
        out[1] = fresh[0] + fresh[1];
    }""")
    fresh = metalloid.empty(2)
    fresh[0] = 1
    with metalloid.capturing(tmp_path) as saved:
        source.kernel(
            {"values": np.arange(4, dtype=np.float32)}, [None, "negate"], np.zeros(2, np.float32), fresh, grid=1
        )
    capture = metalloid.load_capture(saved[0])
    report = capture.kernel().check(**(arguments := capture.arguments()))
    assert arguments["buffers"]["out"][0] == -2 and [each.kind for each in report.findings] == ["uninitialized-read"]


def test_numbers_go_on_and_children_take_part(tmp_path):
    program = f"import metalloid, numpy; metalloid.compile({HEADER + CLIP!r}).kernel('k')(numpy.ones(2, 'f'), grid=2)"
    with metalloid.capturing(tmp_path):
        Source(CLIP).kernel(np.ones(2, np.float32), grid=2)
    with metalloid.capturing(tmp_path) as saved:
        subprocess.run([sys.executable, "-c", program], check=True)
    assert [each.name for each in saved] == ["0002-k.mtldispatch"] and len(list(tmp_path.iterdir())) == 2
    with pytest.raises(metalloid.CaptureError, match="cannot save captures"), metalloid.capturing(saved[0]):
        pass


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    with metalloid.capturing(tmp_path_factory.mktemp("captures")) as saved:
        Source(CLIP).kernel(np.array([1, -2, 3, -4], np.float32), grid=4)
    return saved[0].read_bytes()


def test_any_damage_is_noticed(content):
    for at in range(len(content)):
        for damaged in content[:at], content[:at] + bytes([content[at] ^ 0x10]) + content[at + 1 :]:
            with pytest.raises(metalloid.CaptureError, match=r"is damaged|is truncated"):
                metalloid.Capture(damaged, "x.mtldispatch")
    with pytest.raises(metalloid.CaptureError, match=r"version 2 of the format.*Upgrade"):
        metalloid.Capture(content[:8] + b"\2" + content[9:], "x.mtldispatch")


@pytest.mark.parametrize(
    "change",
    [
        {"kernel": 3},
        {"library": [0, 1 << 40]},
        {"options": {"include_dirs": ["/"]}},
        {"constants": {"0": "one"}},
        {"memory": [{"data": [-1, 4]}]},
        {"buffers": {"0": {"memory": 5}}},
        {"buffers": {"0": {"memory": 0, "length": 1000}}},
        {"buffers": {"0": {"memory": 0, "dtype": "object"}}},
        {"buffers": []},
        {"grid": "wide"},
        {"target": 7},
    ],
    ids=json.dumps,
)
def test_a_manifest_that_is_wrong(content, change):
    manifest, data = container.split(content, "")
    with pytest.raises(metalloid.Error):
        capture = metalloid.Capture(container.join(manifest | change, [data]), "x.mtldispatch")
        capture.kernel()(**capture.arguments())


def test_the_first_version_still_opens():
    """It is put together here as the page on the format says, with source in place of a library."""
    source, values = (HEADER + CLIP).encode(), np.array([1, -2], "<f4").tobytes()
    manifest = {"kernel": "k", "library": [0, len(source)], "grid": [3], "memory": [{"data": [len(source), 8]}]}
    text = json.dumps(manifest | {"buffers": {"0": {"memory": 0}}}).encode()
    start = b"\x89MTLDSP\n" + np.array([1, len(text), len(source) + 8, 0], "<u4").tobytes() + text + source + values
    capture = metalloid.Capture(start + zlib.adler32(start).to_bytes(4, "little"), "x.mtldispatch")
    with pytest.warns(metalloid.FaultWarning):
        capture.kernel()(**(arguments := capture.arguments()))
    assert arguments["buffers"]["x"].tolist() == [1, 0]


@pytest.mark.parametrize("mode", ["run", "check"])
def test_a_failing_test_leaves_its_dispatches(tmp_path, mode):
    (tmp_path / "test_it.py").write_text(f"""
import metalloid, numpy
kernel = metalloid.compile({HEADER + CLIP!r}).kernel("k")
def test_passes():
    kernel(numpy.ones(2, "f"), grid=2)
def test_fails():
    for value in 1, 2, 3:
        kernel(numpy.full(2, value, "f"), grid={2 + (mode == "check")})
    assert {mode == "check"}
""")
    pytest_ = sys.executable, "-m", "pytest", f"--metalloid={mode}", "-p", "no:cacheprovider"
    done = subprocess.run(pytest_, cwd=tmp_path, capture_output=True, text=True)
    first, last = sorted(tmp_path.glob("metalloid-captures/*/*"))
    assert "test_fails" in first.parent.name and f"metalloid debug {last}" in done.stdout
    assert "[3. 3.]" in command("run", last).stdout
