// A part of <simd/simd.h>.
#include <simd/simd.h>
