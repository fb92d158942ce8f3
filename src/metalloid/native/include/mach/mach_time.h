// A tick is a nanosecond.
#pragma once

#include <__metalloid_base.h>

typedef int kern_return_t;
typedef struct mach_timebase_info {
  uint32_t numer, denom;
} mach_timebase_info_data_t, *mach_timebase_info_t;

#define KERN_SUCCESS 0
#define CLOCK_UPTIME_RAW CLOCK_MONOTONIC_RAW

__METALLOID_EXTERN uint64_t clock_gettime_nsec_np(int clock);
__METALLOID_EXTERN uint64_t mach_absolute_time(void);
__METALLOID_EXTERN kern_return_t mach_timebase_info(mach_timebase_info_t info);
#define mach_continuous_time mach_absolute_time
