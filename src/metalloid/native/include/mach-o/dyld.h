#pragma once

#include <__metalloid_base.h>

__METALLOID_EXTERN int _NSGetExecutablePath(char *buffer, uint32_t *size);
