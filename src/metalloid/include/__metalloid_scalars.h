// The scalar types.
#pragma once

typedef _Float16 half;
typedef __bf16 bfloat;

#define __MTL_SCALAR_NAME(name, type) \
  typedef type name;                  \
  namespace metal {                   \
  typedef type name;                  \
  }

__MTL_SCALAR_NAME(uchar, unsigned char)
__MTL_SCALAR_NAME(ushort, unsigned short)
__MTL_SCALAR_NAME(uint, unsigned int)
__MTL_SCALAR_NAME(ulong, unsigned long)

__MTL_SCALAR_NAME(int8_t, signed char)
__MTL_SCALAR_NAME(int16_t, short)
__MTL_SCALAR_NAME(int32_t, int)
__MTL_SCALAR_NAME(int64_t, long)
__MTL_SCALAR_NAME(uint8_t, unsigned char)
__MTL_SCALAR_NAME(uint16_t, unsigned short)
__MTL_SCALAR_NAME(uint32_t, unsigned int)
__MTL_SCALAR_NAME(uint64_t, unsigned long)

__MTL_SCALAR_NAME(size_t, unsigned long)
__MTL_SCALAR_NAME(ptrdiff_t, long)
__MTL_SCALAR_NAME(intptr_t, long)
__MTL_SCALAR_NAME(uintptr_t, unsigned long)

namespace metal {
using nullptr_t = decltype(nullptr);
}
