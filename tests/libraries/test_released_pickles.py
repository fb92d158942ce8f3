"""What users pickled with a release must open in all later ones.

To add a release, run this file with it: `python test_released_pickles.py > release-VERSION.pickle.gz`.
"""

import gzip
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import metalloid

SOURCE = """\
#include <metal_stdlib>
using namespace metal;
constant int offset [[function_constant(0)]];
kernel void apply(device int* x, uint i [[thread_position_in_grid]]) {
    x[i] = 2 * x[i] + offset;
}
kernel void look(texture2d<float> image, sampler how, device float* out) {
    *out = image.sample(how, float2(0.5)).x;
}
kernel void hoard(device int* x, uint i [[thread_position_in_grid]]) {
    threadgroup int tile[9000];
    tile[i] = 1;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    x[i] = tile[x[i]];
}"""


def make():
    library = metalloid.compile(SOURCE)
    things = {"library": pickle.loads(pickle.dumps(library)), "kernel": library.kernel("apply", {"offset": 1})}
    things["report"] = things["kernel"].check(np.zeros(3, np.int32), grid=4, skip="non-finite")
    things["profile"] = things["kernel"].profile(np.zeros(64, np.int32), grid=64)
    things["advice"] = [str(each) for each in things["profile"].advice]
    things["texture"] = metalloid.Texture(np.float32([[1, 3]]), "r32Float")
    things["sampler"] = metalloid.Sampler(filter="linear")
    with pytest.raises(metalloid.LimitError) as caught, metalloid.checking():
        library.kernel("hoard")
    return things | {"error": caught.value}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("release-*.pickle.gz")), ids=lambda path: path.name)
def old(request):
    return pickle.loads(gzip.decompress(request.param.read_bytes()))


def test_libraries_kernels_textures_and_samplers(old):
    x, out = np.int32([1, 2]), np.zeros(1, np.float32)
    old["kernel"](x, grid=2)
    assert x.tolist() == [3, 5]
    old["library"].kernel("look")(out, textures=[old["texture"]], samplers=[old["sampler"]], grid=1)
    assert out[0] == 2


def test_reports(old):
    report = old["report"]
    assert not report.ok and "5 |     x[i] = 2 * x[i] + offset;" in str(report)
    assert "out-of-bounds" in report.to_html() and "out-of-bounds" in report.to_sarif()
    total = report + old["kernel"].check(np.zeros(3, np.int32), grid=4)
    assert (total.dispatches, [finding.count for finding in total.take().findings]) == (2, [2])


def test_profiles(old):
    profile = old["profile"]
    assert json.loads(profile.to_json())["counters"]["device_bytes_written"] == 256
    assert [str(each) for each in profile.advice] == old["advice"]
    assert "apply on m1" in str(profile) and "apply on m1" in profile.to_html()
    assert not metalloid.compare(profile, profile).differences


def test_errors(old):
    with pytest.raises(metalloid.LimitError, match="hoard needs 36000 bytes"), metalloid.checking() as report:
        raise old["error"]
    assert [(finding.kind, finding.line) for finding in report.findings] == [("limit-exceeded", 10)]


if __name__ == "__main__":
    sys.stdout.buffer.write(gzip.compress(pickle.dumps(make()), mtime=0))
