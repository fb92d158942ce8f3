#pragma once

#include <CoreGraphics/CoreGraphics.h>

__METALLOID_EXTERN CFTimeInterval CACurrentMediaTime(void);
