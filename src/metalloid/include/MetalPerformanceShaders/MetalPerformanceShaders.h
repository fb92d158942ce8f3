// The records that kernels exchange with the ray intersector of Metal Performance Shaders.
#pragma once

#include <metal_stdlib>
#include <simd/simd.h>

using namespace metal;

typedef packed_float3 MPSPackedFloat3;

struct MPSAxisAlignedBoundingBox { float3 min, max; };
struct MPSRayOriginDirection { float3 origin, direction; };
struct MPSRayPackedOriginDirection { packed_float3 origin, direction; };
struct MPSRayOriginMaskDirectionMaxDistance { packed_float3 origin; uint mask; packed_float3 direction; float maxDistance; };
struct MPSRayOriginMinDistanceDirectionMaxDistance { packed_float3 origin; float minDistance; packed_float3 direction; float maxDistance; };

// A name lists the members after the distance.
#define __MPS_HIT(name, indices)                                      \
  struct MPSIntersectionDistance##name { float distance; uint indices; }; \
  struct MPSIntersectionDistance##name##Coordinates { float distance; uint indices; float2 coordinates; };
#define __MPS_LIST(...) __VA_ARGS__

struct MPSIntersectionDistance { float distance; };
__MPS_HIT(PrimitiveIndex, primitiveIndex)
__MPS_HIT(PrimitiveIndexBufferIndex, __MPS_LIST(primitiveIndex, bufferIndex))
__MPS_HIT(PrimitiveIndexInstanceIndex, __MPS_LIST(primitiveIndex, instanceIndex))
__MPS_HIT(PrimitiveIndexBufferIndexInstanceIndex, __MPS_LIST(primitiveIndex, bufferIndex, instanceIndex))
