"""Packing, unpacking and pixel types, against the formulas of the specification's section 8.7."""

import numpy as np
import pytest

from tests.stdlib.harness import evaluate, kernel

LAYOUTS = {
    "unorm4x8": (8, 8, 8, 8),
    "snorm4x8": (8, 8, 8, 8),
    "unorm2x16": (16, 16),
    "snorm2x16": (16, 16),
    "unorm10a2": (10, 10, 10, 2),
    "snorm10a2": (10, 10, 10, 2),
    "unorm565": (5, 6, 5),
}
PADDING = {2: ", 0, 0", 3: ", 0", 4: ""}


def fields(name):
    widths = np.array(LAYOUTS[name])
    return np.cumsum(widths) - widths, widths, (1 << widths - name.startswith("s")) - 1


def unpacked(name, bits):
    offsets, widths, largest = fields(name)
    numbers = (bits[:, None].astype(np.int64) >> offsets) % (1 << widths)
    return np.maximum(np.where(numbers > largest, numbers - (1 << widths), numbers) / largest, -1)


def packed(name, colours):
    offsets, widths, largest = fields(name)
    clamped = np.clip(np.nan_to_num(colours[:, : len(widths)]), -name.startswith("s"), 1)
    numbers = np.rint(np.float32(clamped) * np.float32(largest)).astype(np.int64)
    return np.sum(numbers % (1 << widths) << offsets, axis=1)


def srgb_to_linear(c):
    return np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4)


@pytest.mark.parametrize("kind", ["float", "half"])
def test_unpacking(kind):
    bits = np.uint32(
        [0, 0xFFFFFFFF, 0x80808080, 0x7F7F7F7F, 0x80007FFF, *np.random.default_rng(0).integers(0, 2**32, 500)]
    )
    calls = [f"{kind}4(unpack_{name}_to_{kind}(bits){PADDING[len(widths)]})" for name, widths in LAYOUTS.items()]
    for name, found in zip(LAYOUTS, evaluate(calls, f"{kind}4", bits=bits).values(), strict=True):
        exact = np.float32(unpacked(name, bits))
        np.testing.assert_array_equal(found[:, : exact.shape[1]], exact.astype(found.dtype), name)


@pytest.mark.parametrize("kind", ["float", "half"])
def test_packing(kind):
    colours = (
        np.random.default_rng(1).uniform(-1.2, 1.2, (500, 4)).astype(np.float32 if kind == "float" else np.float16)
    )
    colours[:2] = [[np.nan, np.inf, -np.inf, 0.5], [1, -1, 0, np.nan]]
    calls = [f"pack_{kind}_to_{name}(c.{'xyzw'[: len(widths)]})" for name, widths in LAYOUTS.items()]
    for name, found in zip(LAYOUTS, evaluate(calls, "uint", c=colours).values(), strict=True):
        np.testing.assert_array_equal(found, packed(name, colours), name)


def test_every_srgb_value_converts_there_and_back():
    levels = np.arange(256)
    there = "unpack_unorm4x8_srgb_to_float(bits)"
    back = f"as_type<uchar4>(pack_float_to_srgb_unorm4x8({there}))"
    found = evaluate([there, back], "float4", bits=np.uint32(levels * 0x01010101))
    np.testing.assert_allclose(found[there][:, 0], srgb_to_linear(levels / 255), rtol=2e-6)
    np.testing.assert_array_equal(found[there][:, 3], np.float32(levels / 255))
    assert found[there][255].tolist() == [1, 1, 1, 1]
    np.testing.assert_array_equal(found[back], np.repeat(levels[:, None], 4, axis=1))


def test_pixel_types_convert_as_they_are_read_and_written():
    source = """kernel void k(const device rgba8unorm<half4>* source, device rgb10a2<float4>* words,
                              device r16snorm<float>* shorts, uint i [[thread_position_in_grid]]) {
        half4 colour = source[i];
        words[i] = float4(colour);
        shorts[i] = -float(colour.y);
    }"""
    bits = np.random.default_rng(2).integers(0, 1 << 32, 100, np.uint32)
    words, shorts = np.zeros(100, np.uint32), np.zeros(100, np.int16)
    kernel(source)(bits, words, shorts, grid=100)
    colours = unpacked("unorm4x8", bits).astype(np.float16)
    np.testing.assert_array_equal(words, packed("unorm10a2", colours))
    np.testing.assert_array_equal(shorts, np.rint(np.float32(colours[:, 1]) * np.float32(-32767)))
