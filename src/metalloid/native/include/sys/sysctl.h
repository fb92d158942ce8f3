// Answers about the host's processors and memory. Any other name fails with ENOENT.
#pragma once

#include <__metalloid_base.h>

__METALLOID_EXTERN int sysctlbyname(const char *name, void *value, size_t *size, void *new_value, size_t new_size);
