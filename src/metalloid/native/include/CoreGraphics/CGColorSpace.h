// metal-cpp names this type.
#pragma once

typedef struct CGColorSpace *CGColorSpaceRef;
