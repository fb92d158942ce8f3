"""Fills a texture's mip levels. A kernel does it, because kernels can already read and write every pixel format."""

from collections.abc import Iterator
from functools import cache

import metalloid
from metalloid.api import host
from metalloid.api.commands import Dispatch
from metalloid.api.texture import Texture
from metalloid.runtime.call import Call

_SOURCE = """
#include <metal_stdlib>
using namespace metal;

kernel void generate_mipmap(texture3d<float> larger, texture3d<float, access::write> level,
                            uint3 at [[thread_position_in_grid]]) {
    constexpr sampler between(filter::linear, address::clamp_to_edge);
    float3 size = float3(level.get_width(), level.get_height(), level.get_depth());
    if (all(float3(at) < size))
        level.write(larger.sample(between, (float3(at) + 0.5f) / size), at);
}
"""
_SIDE = 8


def mipmap_dispatches(texture: Texture) -> Iterator[Dispatch]:
    """Each slice counts as a volume. Where sizes are even, a texel is the mean of those that it covers."""
    format, kernel = str(texture.image.format), _kernel(texture.device.target.name)
    if len(texture.image.levels) == 1:
        raise metalloid.DispatchError("the texture has one mip level: make its descriptor mipmapped")
    if format.endswith("int") or format.startswith(("depth", "stencil")):
        raise metalloid.DispatchError(f"mipmaps are filtered, which {format} cannot be")
    for level in range(1, len(texture.image.levels)):
        for volumes in zip(texture.slices(level - 1), texture.slices(level), strict=True):
            depth, height, width, _ = volumes[1].shape
            options = {
                "textures": [metalloid.Texture(each, format) for each in volumes],
                "threadgroups": (-(-width // _SIDE), -(-height // _SIDE), depth),
                "threadgroup": (_SIDE, _SIDE),
            }
            yield Dispatch(Call(kernel, (), options), [texture, texture], host.current.caller())


@cache
def _kernel(target: str) -> metalloid.Kernel:
    return metalloid.compile(_SOURCE).kernel("generate_mipmap", target=target)
