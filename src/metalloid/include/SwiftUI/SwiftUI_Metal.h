// What SwiftUI gives a layer effect.
#pragma once

#include <metal_stdlib>

namespace SwiftUI {

struct Layer {
  metal::texture2d<half> tex;
  // The columns of an affine map from points to the texture, and then the corners of the part that may be read.
  float2 info[5];

  half4 sample(float2 point) const {
    constexpr metal::sampler bilinear(metal::filter::linear);
    float2 place = metal::float3x2(info[0], info[1], info[2]) * float3(point, 1);
    return tex.sample(bilinear, metal::min(metal::max(place, info[3]), info[4]));
  }
};

}  // namespace SwiftUI
