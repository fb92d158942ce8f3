// The host and the kernels both include this.
#include <simd/simd.h>

typedef struct {
  float scale;
  simd_float3 shift;
  simd_float2x2 turn;
} Motion;
