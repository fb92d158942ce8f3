// Tools import this for the frameworks that it includes. Its own classes are not here.
#include <Metal/Metal.h>
#include <QuartzCore/QuartzCore.h>
#include <simd/simd.h>
