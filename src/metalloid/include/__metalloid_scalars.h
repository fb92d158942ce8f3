// The scalar types.
#pragma once

typedef _Float16 half;
typedef __bf16 bfloat;

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;

typedef unsigned long size_t;
typedef long ptrdiff_t;
typedef long intptr_t;
typedef unsigned long uintptr_t;

namespace metal {
using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t;
using ::intptr_t, ::ptrdiff_t, ::size_t, ::uintptr_t;
using ::uchar, ::uint, ::ulong, ::ushort;
using nullptr_t = decltype(nullptr);
}  // namespace metal
