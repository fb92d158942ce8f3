"""Sampling, against `np.pad` for addressing and `np.interp` for filtering."""

import operator
import re

import numpy as np
import pytest

import metalloid
from metalloid import Sampler, Texture
from tests.stdlib.harness import kernel

MARGIN = 24
PADDINGS = {
    "clamp_to_edge": {"mode": "edge"},
    "repeat": {"mode": "wrap"},
    "mirrored_repeat": {"mode": "symmetric"},
    "clamp_to_zero": {"constant_values": 0},
    "clamp_to_border": {"constant_values": 1},
}


def run(texture_type, expression, texture, points, sampler=None, header=""):
    """The expression's value for each point `p`, which is padded to a float4."""
    source = f"""{header}
        kernel void k({texture_type} image, sampler s, const device float4* points, device float4* out,
                      uint i [[thread_position_in_grid]]) {{
            float4 p = points[i];
            out[i] = float4({expression});
        }}"""
    points = np.float32(np.pad(points, ((0, 0), (0, 4 - np.shape(points)[1]))))
    out = np.zeros_like(points)
    kernel(source)(points, out, textures=[texture], samplers=[sampler or Sampler()], grid=len(points))
    return out


def image(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def points_around(dimensions):
    return np.random.default_rng(1).uniform(-1.5, 2.5, (200, dimensions)).astype(np.float32)


def filtered(array, point, modes, linear):
    """The value at a point in normalised coordinates, whose x comes first."""
    for coordinate, mode in zip(point, modes, strict=True):
        padded = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(MARGIN, MARGIN)], **PADDINGS[mode])
        place, centres = np.float64(coordinate) * array.shape[-1] + MARGIN, np.arange(padded.shape[-1]) + 0.5
        rows = padded.reshape(-1, len(centres))
        array = np.reshape(
            [np.interp(place, centres, row) if linear else row[int(place)] for row in rows], array.shape[:-1]
        )
    return array


@pytest.mark.parametrize("filter", ["nearest", "linear"])
@pytest.mark.parametrize("address", PADDINGS)
@pytest.mark.parametrize("shape", [(7,), (5, 7), (3, 5, 7)], ids=["1d", "2d", "3d"])
def test_address_modes_and_filters(shape, address, filter):
    array, points = image(*shape), points_around(len(shape))
    sampler = Sampler(address=address, filter=filter, border_color="opaque_white")
    call = f"image.sample(s, p.{'xyz'[: len(shape)]})"
    found = run(f"texture{len(shape)}d<float>", call, Texture(array), points, sampler)
    expected = [filtered(array, point, [address] * len(shape), filter == "linear") for point in points]
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-5)
    np.testing.assert_allclose(found[:, 3], 1, atol=1e-6)


def test_samplers_in_the_source_pixel_coordinates_offsets_and_slices():
    header = """constexpr sampler mixed(s_address::repeat, t_address::mirrored_repeat, filter::linear,
                                        max_anisotropy(1));
                constant sampler pixels(coord::pixel, address::clamp_to_zero);"""
    calls = """image.sample(mixed, p.xy, 1).x, image.sample(pixels, p.xy * float2(7, 5), 9).x,
               image.sample(sampler(filter::linear), p.xy, 0, int2(2, -1)).x,
               image.read(s, int2(floor(p.xy * float2(7, 5))), 1).x"""
    array, points = image(3, 5, 7), points_around(2)
    expected = [
        [
            filtered(array[1], point, ["repeat", "mirrored_repeat"], linear=True),
            filtered(array[2], point, ["clamp_to_zero"] * 2, linear=False),
            filtered(array[0], point + np.array([2 / 7, -1 / 5]), ["clamp_to_edge"] * 2, linear=True),
            filtered(array[1], point, ["clamp_to_edge"] * 2, linear=False),
        ]
        for point in points
    ]
    np.testing.assert_allclose(run("texture2d_array<float>", calls, array, points, header=header), expected, atol=1e-5)


def test_border_colours_have_their_own_alpha():
    for colour, expected in [("transparent_black", [0, 0, 0, 0]), ("opaque_black", [0, 0, 0, 1])]:
        sampler = Sampler(address="clamp_to_border", border_color=colour)
        assert run("texture2d<float>", "image.sample(s, p.xy)", image(2, 2), [[-1, 0]], sampler)[0].tolist() == expected


def test_coordinates_that_are_not_numbers_do_no_harm():
    points = [[np.nan, 0], [np.inf, -np.inf], [1e30, -1e30]]
    for address in PADDINGS:
        sampler = Sampler(address=address)
        found = run("texture2d<float>", "image.sample(s, p.xy)", np.ones((2, 2), np.float32), points, sampler)
        assert set(found[:, 0]) <= {0, 1}


def test_integer_textures_are_sampled_exactly():
    array = np.int32([[-5, 2**30 + 1]])
    call = "image.sample(s, p.xy).x - (1 << 30)"
    assert run("texture2d<int>", call, array, [[0.75, 0]])[0, 0] == 1


@pytest.mark.parametrize(("reduction", "expected"), [("minimum", [1, 3]), ("maximum", [4, 4])])
def test_reductions_take_the_texels_that_have_weight(reduction, expected):
    sampler = Sampler(filter="linear", reduction=reduction)
    found = run(
        "texture2d<float>", "image.sample(s, p.xy)", np.float32([[1, 2], [3, 4]]), [[0.4, 0.4], [0.4, 0.75]], sampler
    )
    assert found[:, 0].tolist() == expected


def test_gather_goes_anticlockwise_from_the_lower_left():
    array = np.arange(24, dtype=np.uint8).reshape(3, 4, 2)
    found = run("texture2d<uint>", "image.gather(s, p.xy, int2(1, 0), component::y)", array, [[0.25, 1 / 3], [1, 1]])
    assert found.tolist() == [array[[1, 1, 0, 0], [1, 2, 2, 1], 1].tolist(), [array[2, 3, 1]] * 4]


LODS = np.array([-1, 0, 0.25, 0.75, 1.4, 2.6, 3, 9])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 0 * LODS),
        ({"mip_filter": "nearest"}, np.rint(LODS).clip(0, 3)),
        ({"mip_filter": "linear"}, LODS.clip(0, 3)),
        ({"mip_filter": "linear", "filter": "linear", "lod_clamp": (0.5, 2)}, LODS.clip(0.5, 2)),
        ({"mip_filter": "linear", "bias": -0.5}, (LODS - 0.5).clip(0, 3)),
    ],
)
def test_the_choice_of_mip_levels(options, expected):
    texture = Texture([np.full((8 >> n, 8 >> n), n, np.float32) for n in range(4)])
    calls = """image.sample(s, 0.3, level(p.x)).x, image.sample(s, 0.3, bias(p.x)).x,
               image.sample(s, 0.3, gradient2d(float2(0, exp2(p.x) / 8), 0)).x,
               image.sample(s, 0.3, bias(p.x), min_lod_clamp(1)).x"""
    found = run("texture2d<float>", calls, texture, LODS[:, None], Sampler(**options))
    np.testing.assert_allclose(found.T, [expected] * 3 + [np.maximum(expected, bool(options))], atol=1e-5)


def test_minification_and_magnification_have_their_own_filters():
    sampler = Sampler(min_filter="linear")
    found = run(
        "texture2d<float>",
        "image.sample(s, p.xy, level(p.z))",
        np.float32([[0, 1]]),
        [[0.6, 0, 0], [0.6, 0, 1]],
        sampler,
    )
    np.testing.assert_allclose(found[:, 0], [1, 0.7], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "holds"),
    {
        "never": lambda a, b: False,
        "less": operator.lt,
        "less_equal": operator.le,
        "greater": operator.gt,
        "greater_equal": operator.ge,
        "equal": operator.eq,
        "not_equal": operator.ne,
        "always": lambda a, b: True,
    }.items(),
)
def test_depth_comparisons_come_before_the_filter(name, holds):
    depths, sampler = np.float32([[0.25, 0.5], [0.75, 0.75]]), Sampler(filter="linear", compare_func=name)
    expected = [float(holds(0.5, depth)) for depth in (0.75, 0.75, 0.5, 0.25)]
    call = "p.w ? image.gather_compare(s, p.xy, p.z) : float4(image.sample_compare(s, p.xy, p.z))"
    found = run("depth2d<float>", call, depths, [[0.5, 0.5, 0.5, 1], [0.5, 0.5, 0.5, 0]], sampler)
    assert found.tolist() == [expected, [np.mean(expected)] * 4]


def test_a_cube_is_filtered_across_its_edges():
    """Each texel holds its own direction, so a sample must give back the direction that was asked for."""
    size = 32
    t, s = (np.indices((size, size)) + 0.5) * 2 / size - 1
    one = np.ones_like(s)
    faces = [(one, -t, -s), (-one, -t, s), (s, one, t), (s, -one, -t), (s, -t, one), (-s, -t, -one)]
    directions = np.stack([np.stack([*face, 0 * one], axis=2) for face in faces])
    cube = np.ascontiguousarray(directions / np.linalg.norm(directions, axis=3, keepdims=True), np.float32)
    anywhere = np.random.default_rng(2).normal(size=(300, 3))
    on_edges = [np.roll([a, b, 0.3], turn) for a in (1, -1) for b in (1, -1) for turn in range(3)]
    points = np.concatenate([anywhere[np.sort(np.abs(anywhere))[:, 0] < 0.9 * np.abs(anywhere).max(axis=1)], on_edges])
    found = run("texturecube<float>", "image.sample(s, p.xyz)", cube, points, Sampler(filter="linear"))
    np.testing.assert_allclose(found[:, :3], points / np.linalg.norm(points, axis=1, keepdims=True), atol=8e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": "cubic"}, "filter is 'cubic': choose from nearest, linear"),
        ({"t_address": 3}, "t_address is 3"),
        ({"coord": "pixel", "address": "repeat"}, "needs address modes that clamp"),
        ({"lod_clamp": (2, 1)}, "lod_clamp"),
        ({"bias": float("nan")}, "bias"),
    ],
)
def test_a_sampler_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(metalloid.DispatchError, match=re.escape(message)):
        Sampler(**options)


def test_a_missing_sampler_is_named():
    with pytest.raises(metalloid.DispatchError, match=r"'s' \(sampler\): the argument is missing"):
        kernel("kernel void k(sampler s) {}")(grid=1)
