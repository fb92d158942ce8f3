// What every framework's header begins with. Programs lean on the C headers that Apple's include.
#pragma once

#include <Availability.h>
#include <TargetConditionals.h>
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#ifdef __cplusplus
#define __METALLOID_EXTERN extern "C" __attribute__((visibility("default")))
#else
#define __METALLOID_EXTERN extern __attribute__((visibility("default")))
#endif
#define __unused __attribute__((unused))
#define __METALLOID_INLINE static inline __attribute__((always_inline, unused))

#ifdef __OBJC__
#define __METALLOID_RETAINED __attribute__((ns_returns_retained))
#else
#define __METALLOID_RETAINED
#endif
