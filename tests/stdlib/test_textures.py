"""Reading and writing textures: every type, every pixel format, and the errors of binding."""

import re
from unittest import mock

import numpy as np
import pytest

import metalloid
from metalloid import Texture
from tests.stdlib.harness import DTYPES, kernel

COPY = """kernel void k(texture2d<{0}, access::read> source, texture2d<{0}, access::write> target,
                        uint2 at [[thread_position_in_grid]]) {{
    target.write(source.read(at), at);
}}"""


def convert(source, target, kind="float"):
    # One kernel for any format saves compiling one for each.
    with mock.patch("metalloid.runtime.texture._MOST_KNOWN_FORMATS", -1):
        kernel(COPY.format(kind))(textures=[source, target], grid=target.array.shape[1::-1])
    return target.array


def decode(array, format, kind="float"):
    return convert(Texture(array, format), Texture(np.zeros((*array.shape[:2], 4), DTYPES[kind])), kind)


def encode(colours, like, format, kind="float"):
    return convert(Texture(colours.astype(DTYPES[kind])), Texture(np.zeros_like(like), format), kind)


def with_defaults(channels):
    colours = np.zeros((*channels.shape[:2], 4))
    colours[..., 3] = 1
    colours[..., : channels.shape[2]] = channels
    return colours


def integers(dtype, channels):
    limits = np.iinfo(dtype)
    array = np.random.default_rng(0).integers(limits.min, limits.max, (9, 37, channels), dtype, endpoint=True)
    array[0, :3] = np.array([limits.min, limits.max, 0], dtype)[:, None]
    return array


@pytest.mark.parametrize("channels", [1, 2, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
def test_normalised_formats(dtype, channels):
    array, largest = integers(dtype, channels), np.iinfo(dtype).max
    colours = with_defaults(np.maximum(array / largest, -1))
    np.testing.assert_array_equal(decode(array, None), np.float32(colours))
    np.testing.assert_array_equal(encode(colours, array, None), np.clip(array, max(-largest, array.min()), None))
    assert np.all(encode(colours + 3, array, None) == largest)
    assert np.all(encode(colours * np.nan, array, None) == 0)


@pytest.mark.parametrize("channels", [1, 2, 4])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_float_formats(dtype, channels):
    values = np.random.default_rng(1).normal(size=(9, 37, channels)).astype(np.float32)
    values[0, :3] = np.array([np.inf, -0.0, 1e-7])[:, None]
    array = values.astype(dtype)
    np.testing.assert_array_equal(decode(array, None), with_defaults(array))
    np.testing.assert_array_equal(decode(array, None, "half"), with_defaults(array).astype(np.float16))
    np.testing.assert_array_equal(encode(with_defaults(values), array, None), array)


@pytest.mark.parametrize("channels", [1, 2, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32])
def test_integer_formats_saturate(dtype, channels):
    limits = np.iinfo(dtype)
    kind, array = "int" if limits.min else "uint", integers(dtype, channels)
    np.testing.assert_array_equal(decode(array, None, kind), with_defaults(array))
    wide = integers(DTYPES[kind], 4) >> max(30 - limits.bits, 0)
    np.testing.assert_array_equal(encode(wide, array, None, kind), wide[..., :channels].clip(limits.min, limits.max))


@pytest.mark.parametrize(
    ("format", "dtype", "fields"),
    [
        ("a8Unorm", np.uint8, {3: (0, 8)}),
        ("bgra8Unorm", np.uint32, {2: (0, 8), 1: (8, 8), 0: (16, 8), 3: (24, 8)}),
        ("b5g6r5Unorm", np.uint16, {2: (0, 5), 1: (5, 6), 0: (11, 5)}),
        ("a1bgr5Unorm", np.uint16, {3: (0, 1), 2: (1, 5), 1: (6, 5), 0: (11, 5)}),
        ("abgr4Unorm", np.uint16, {3: (0, 4), 2: (4, 4), 1: (8, 4), 0: (12, 4)}),
        ("bgr5A1Unorm", np.uint16, {2: (0, 5), 1: (5, 5), 0: (10, 5), 3: (15, 1)}),
        ("rgb10a2Unorm", np.uint32, {0: (0, 10), 1: (10, 10), 2: (20, 10), 3: (30, 2)}),
        ("bgr10a2Unorm", np.uint32, {2: (0, 10), 1: (10, 10), 0: (20, 10), 3: (30, 2)}),
    ],
)
def test_packed_formats(format, dtype, fields):
    array = integers(dtype, 1)[..., 0]
    colours = with_defaults(np.zeros((*array.shape, 3)))
    for channel, (offset, width) in fields.items():
        colours[..., channel] = (np.int64(array) >> offset) % 2**width / (2**width - 1)
    np.testing.assert_array_equal(decode(array, format), np.float32(colours))
    np.testing.assert_array_equal(encode(colours, array, format), array)


def test_srgb_formats_leave_alpha_linear():
    array = integers(np.uint8, 4)
    colours = array / 255
    colours[..., :3] = np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)[..., :3]
    np.testing.assert_allclose(decode(array, "rgba8Unorm_srgb"), colours, rtol=2e-6)
    np.testing.assert_array_equal(encode(colours, array, "bgra8Unorm_srgb"), array[..., [2, 1, 0, 3]])


def test_floats_of_ten_and_eleven_bits():
    def values(mantissa_bits):
        exponent, mantissa = np.divmod(np.arange(31 << mantissa_bits), 1 << mantissa_bits)
        return 2.0 ** (np.maximum(exponent, 1) - 15) * (mantissa / (1 << mantissa_bits) + (exponent > 0))

    red, blue = np.arange(31 << 6)[None], np.arange(31 << 6)[None] // 2
    array = np.uint32(red | red[:, ::-1] << 11 | blue << 22)
    colours = with_defaults(np.stack([values(6)[red], values(6)[red[:, ::-1]], values(5)[blue]], axis=2))
    np.testing.assert_array_equal(decode(array, "rg11b10Float"), colours)
    for nudge in (1, 0.998, 1.002):
        np.testing.assert_array_equal(encode(colours * nudge, array, "rg11b10Float"), array)
    assert encode(np.float32([[[-1, 1e9, np.inf, 1]]]), array[:, :1], "rg11b10Float") == 31 << 17 | 31 << 27


def test_a_shared_exponent():
    array = integers(np.uint32, 1)[..., 0] | 256  # With one mantissa's top bit set, a colour has one encoding.
    mantissas = np.stack([array >> offset & 511 for offset in (0, 9, 18)], axis=2)
    colours = with_defaults(mantissas / 512 * 2.0 ** (np.int32(array >> 27)[..., None] - 15))
    np.testing.assert_array_equal(decode(array, "rgb9e5Float"), colours)
    np.testing.assert_array_equal(encode(colours, array, "rgb9e5Float"), array)
    assert encode(np.float32([[[0.9999, -1, np.nan, 1]]]), array[:1, :1], "rgb9e5Float") == 16 << 27 | 256


# Each type's shape, and its arguments for the texel whose indices, last axis first, are in `at`.
TYPES = {
    "texture1d": ((7,), "at.x"),
    "texture_buffer": ((7,), "at.x"),
    "texture1d_array": ((3, 7), "at.x, at.y"),
    "texture2d": ((5, 7), "ushort2(at.xy)"),
    "texture2d_array": ((3, 5, 7), "at.xy, at.z"),
    "texture3d": ((3, 5, 7), "at.xyz"),
    "texturecube": ((6, 5, 5), "at.xy, at.z"),
    "texturecube_array": ((2, 6, 5, 5), "at.xy, at.z, at.w"),
    "texture2d_ms": ((4, 5, 7), "at.xy, at.z"),
    "texture2d_ms_array": ((2, 4, 5, 7), "at.xy, at.w, at.z"),
    "depth2d": ((5, 7), "at.xy"),
    "depthcube_array": ((2, 6, 5, 5), "at.xy, at.z, at.w"),
}


@pytest.mark.parametrize("name", TYPES)
def test_each_type_finds_its_texels_and_ignores_places_outside(name):
    shape, arguments = TYPES[name]
    is_writable = "ms" not in name and "depth" not in name
    source = f"""kernel void k({name}<float, access::{"read_write" if is_writable else "read"}> image,
                               const device uint4* places, device float4* out, uint i [[thread_position_in_grid]]) {{
        uint4 at = places[i];
        out[i] = image.read({arguments});
        {f"image.write(-out[i] - 1, {arguments});" * is_writable}
    }}"""
    array = np.random.default_rng(2).random(shape, np.float32)
    expected = np.pad(array, 1)
    places = np.zeros((expected.size, 4), np.int32)
    places[:, : array.ndim] = np.indices(expected.shape).reshape(array.ndim, -1).T[:, ::-1] - 1
    out, before = np.zeros((len(places), 4), np.float32), array.copy()
    kernel(source)(places.view(np.uint32), out, textures=[Texture(array)], grid=len(places))
    np.testing.assert_array_equal(out[:, 0], expected.ravel())
    assert "depth" in name or np.all(out[:, 1:] == [0, 0, 1])
    np.testing.assert_array_equal(array, -before - 1 if is_writable else before)


def test_sizes_mip_levels_and_null_textures():
    source = """kernel void k(texture3d<uint, access::read_write> volume, texture2d_ms_array<float> samples,
                              texture2d<float> nothing, device uint* out) {
        uint facts[] = {volume.get_width(), volume.get_height(1), volume.get_depth(2), volume.get_num_mip_levels(),
                        volume.read(uint3(1, 0, 0), 2).x, volume.read(uint3(2, 0, 0), 2).x, volume.read(uint3(0), 3).x,
                        samples.get_num_samples(), samples.get_array_size(), is_null_texture(samples),
                        is_null_texture(nothing), nothing.get_width(), uint(nothing.read(uint2(0)).x)};
        for (uint i = 0; i < 13; ++i) out[i] = facts[i];
        volume.write(uint4(99), uint3(3, 1, 0), 1);
    }"""
    volume = Texture([np.full(shape, 10 + n, np.uint16) for n, shape in enumerate([(2, 5, 9), (1, 2, 4), (1, 1, 2)])])
    out = np.zeros(13, np.uint32)
    textures = {"volume": volume, 1: Texture(np.zeros((3, 4, 2, 2), np.float16)), "nothing": None}
    kernel(source)(out, textures=textures, grid=1)
    assert out.tolist() == [9, 2, 1, 3, 12, 0, 0, 4, 3, 0, 1, 0, 0]
    assert volume.levels[1].tolist() == [[[11, 11, 11, 11], [11, 11, 11, 99]]]
    assert np.all(volume.array == 10)


def test_texture_atomics():
    source = """kernel void k(texture2d<int, access::read_write> image, texture_buffer<ulong, access::read_write> longs,
                              uint i [[thread_position_in_grid]]) {
        image.atomic_fetch_add(uint2(i % 4, 0), int4(2));
        image.atomic_fetch_min(uint2(i % 4, 1), int4(5 - int(i)));
        int4 seen = image.atomic_load(uint2(0, 2));
        while (!image.atomic_compare_exchange_weak(uint2(0, 2), &seen, seen + 1)) {}
        if (i == 7) image.atomic_store(image.atomic_exchange(uint2(1, 2), int4(3)) + 4, uint2(2, 2));
        longs.atomic_max(0u, ulong4(ulong(i) << 32 | 1));
    }"""
    image, longs = np.zeros((3, 3), np.int32), np.zeros((1, 2), np.uint32)
    kernel(source, target="m3")(textures=[Texture(image), Texture(longs)], grid=400, threadgroup=64, timeout=20)
    assert image.tolist() == [[200, 200, 200], [-391, -392, -393], [400, 3, 4]]
    assert longs.tolist() == [[1, 399]]


GOOD = np.zeros((4, 4), np.float32)
READ_ONLY = np.frombuffer(bytes(64), np.float32).reshape(4, 4)


@pytest.mark.parametrize(
    ("textures", "message"),
    [
        (lambda: [Texture(GOOD)], "'target' (texture2d<float, access::write>): the argument is missing"),
        (lambda: [GOOD, READ_ONLY], "read-only"),
        (lambda: [np.zeros(4, np.float32), GOOD], "(height, width) or (height, width, channels)"),
        (lambda: [np.zeros((4, 4, 3), np.uint8), GOOD], "add an alpha channel"),
        (lambda: [np.zeros((4, 4)), GOOD], ".astype(np.float32)"),
        (lambda: [np.zeros((4, 4), np.int32), GOOD], "r32Sint is read as int, not as float"),
        (lambda: [np.zeros((0, 4), np.float32), GOOD], "cannot be empty"),
        (lambda: [Texture(GOOD, "rgba16Float"), GOOD], "has 8 bytes, but one of the array has 4"),
        (lambda: [Texture([GOOD, GOOD]), GOOD], "mip level 1 has shape (4, 4), and must have (2, 2)"),
        (lambda: [Texture(GOOD, "rgba8Unrom")], "did you mean 'rgba8Unorm'?"),
        (lambda: [Texture(GOOD.T)], "C order"),
        (lambda: [Texture(3)], "is no array"),
        (lambda: [Texture([])], "mip levels must be"),
        (lambda: Texture(GOOD), "textures= takes a list"),
    ],
)
def test_a_texture_that_does_not_fit_is_refused(textures, message):
    with pytest.raises(metalloid.DispatchError, match=re.escape(message)):
        kernel(COPY.format("float"))(textures=textures(), grid=(4, 4))


@pytest.mark.parametrize(
    "source",
    [
        "kernel void k(texture2d<float> t) { t.write(float4(1), uint2(0)); }",
        "kernel void k(texture2d<float, access::write> t) { t.read(uint2(0)); }",
        "kernel void k(texture2d<float, access::read> t, sampler s) { t.sample(s, float2(0)); }",
        "kernel void k(texture2d<float> t) { t.read(int2(0)); }",
    ],
)
def test_what_a_texture_does_not_allow_is_a_compile_error(source):
    with pytest.raises(metalloid.CompileError):
        kernel(source)


def test_reads_of_two_pixels_and_atomics_with_offsets():
    image, counts, largest, out = (
        np.float32(np.arange(12).reshape(3, 4)),
        np.zeros((3, 4), np.uint32),
        np.zeros((3, 4), np.uint64),
        np.zeros((3, 4, 2), np.float32),
    )
    kernel("""
        kernel void k(texture2d<float> image, texture2d<uint, access::read_write> counts,
                      texture2d<ulong, access::read_write> largest, device float2* out,
                      uint2 at [[thread_position_in_grid]]) {
            constexpr sampler edge(address::clamp_to_edge);
            out[4 * at.y + at.x] = float2(image.block_read<2, 1>(edge, int2(at)).value<1, 0>().x,
                                          image.sparse_block_read<1, 2>(edge, int2(at), int2(-1, 0)).value<0, 1>().x);
            counts.atomic_fetch_add(int2(at.x, 0), int2(0, 2), uint4(at.y + 1));
            largest.atomic_max(int2(0), int2(3, 1), ulong4(ulong(at.x) << 40));
        }""")(out, textures=[image, counts, largest], grid=(4, 3))
    padded = np.pad(image, 1, mode="edge")
    np.testing.assert_array_equal(out, np.stack([padded[1:-1, 2:], padded[2:, :-2]], axis=-1))
    assert counts.tolist() == [[0] * 4, [0] * 4, [6] * 4]
    assert largest[1, 3] == largest.sum() == 3 << 40


@pytest.mark.parametrize("count", [1, 3, 5])
def test_a_dispatch_may_mix_formats(count):
    dtypes = [np.uint8, np.float16, np.int16, np.float32, np.int8][:count]
    scales = [np.iinfo(dtype).max if np.issubdtype(dtype, np.integer) else 1 for dtype in dtypes]
    sources = [np.array([[[scale, 0, scale, 0]]], dtype) for dtype, scale in zip(dtypes, scales, strict=True)]
    targets = [np.zeros_like(source) for source in reversed(sources)]
    kernel("""
        kernel void k(array<texture2d<float>, 5> sources, array<texture2d<float, access::write>, 5> targets,
                      uint i [[thread_position_in_grid]]) {
            targets[i].write(sources[i].read(uint2(0)).wzyx, uint2(0));
        }""")(textures={"sources": sources, "targets": targets}, grid=count)
    assert [target.ravel().tolist() for target in targets] == [[0, scale, 0, scale] for scale in reversed(scales)]
