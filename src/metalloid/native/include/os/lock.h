#pragma once

#include <__metalloid_base.h>

typedef struct {
  uint32_t is_held;
} os_unfair_lock, *os_unfair_lock_t;

#define OS_UNFAIR_LOCK_INIT ((os_unfair_lock){0})

__METALLOID_INLINE bool os_unfair_lock_trylock(os_unfair_lock_t lock) {
  return !__atomic_exchange_n(&lock->is_held, 1, __ATOMIC_ACQUIRE);
}

__METALLOID_INLINE void os_unfair_lock_lock(os_unfair_lock_t lock) {
  while (!os_unfair_lock_trylock(lock)) sched_yield();
}

__METALLOID_INLINE void os_unfair_lock_unlock(os_unfair_lock_t lock) {
  __atomic_store_n(&lock->is_held, 0, __ATOMIC_RELEASE);
}
