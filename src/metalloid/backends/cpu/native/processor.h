// The few things that the pool does differently on each processor.
#pragma once

#include "abi.h"

#if defined(__x86_64__)

// Rounds to nearest, traps nothing, and flushes denormal operands and results.
#define KERNEL_FLOAT_MODE 0x9FC0

static inline u64 get_float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void set_float_mode(u64 mode) { __builtin_ia32_ldmxcsr((u32)mode); }
static inline void relax(void) { __builtin_ia32_pause(); }

#define CALL_ON_STACK    \
    "push %rbp\n"        \
    "mov %rsp, %rbp\n"   \
    "mov %rsp, (%rcx)\n" \
    "mov %rdx, %rsp\n"   \
    "call *%rsi\n"       \
    "leave\n"            \
    "ret\n"

#elif defined(__aarch64__)

// Likewise. Denormal halves have a bit of their own, and are kept.
#define KERNEL_FLOAT_MODE (1 << 24)

static inline u64 get_float_mode(void) { return __builtin_arm_rsr64("fpcr"); }
static inline void set_float_mode(u64 mode) { __builtin_arm_wsr64("fpcr", mode); }
static inline void relax(void) { __builtin_arm_yield(); }

#define CALL_ON_STACK              \
    "stp x29, x30, [sp, #-16]!\n"  \
    "mov x29, sp\n"                \
    "str x29, [x3]\n"              \
    "mov sp, x2\n"                 \
    "blr x1\n"                     \
    "mov sp, x29\n"                \
    "ldp x29, x30, [sp], #16\n"    \
    "ret\n"

#endif

// Calls `function(argument)` with the stack pointer at `top`. Meanwhile the stack that was left is
// free below `*left_at`.
[[gnu::naked]] static void call_on_stack(void *argument, void (*function)(void *), u8 *top, u8 **left_at) {
    __asm__(CALL_ON_STACK);
}
