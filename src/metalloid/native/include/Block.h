#pragma once

#include <__metalloid_base.h>

__METALLOID_EXTERN void *_Block_copy(const void *block);
__METALLOID_EXTERN void _Block_release(const void *block);
#define Block_copy(...) ((__typeof(__VA_ARGS__))_Block_copy((const void *)(__VA_ARGS__)))
#define Block_release(...) _Block_release((const void *)(__VA_ARGS__))
