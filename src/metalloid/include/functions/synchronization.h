// Barriers (section 6.10.1) and fences (section 6.16.3).
#pragma once

namespace metal {

enum class mem_flags {
  mem_none = 0,
  mem_device = 1,
  mem_threadgroup = 2,
  mem_texture = 4,
  mem_threadgroup_imageblock = 8,
  mem_object_data = 16,
};

__MTL_INLINE constexpr mem_flags operator|(mem_flags a, mem_flags b) { return mem_flags(int(a) | int(b)); }
__MTL_INLINE constexpr mem_flags operator&(mem_flags a, mem_flags b) { return mem_flags(int(a) & int(b)); }
__MTL_INLINE constexpr mem_flags& operator|=(mem_flags& a, mem_flags b) { return a = a | b; }

enum memory_order : int {
  memory_order_relaxed,
  memory_order_acquire,
  memory_order_release,
  memory_order_acq_rel,
  memory_order_seq_cst,
};

enum thread_scope : int {
  thread_scope_thread,
  thread_scope_simdgroup,
  thread_scope_threadgroup,
  thread_scope_device,
};

__MTL_INLINE void atomic_thread_fence(mem_flags flags, memory_order order, thread_scope scope = thread_scope_device) {
  __mtl_fence(int(flags), order, scope);
}

__MTL_INLINE void threadgroup_barrier(mem_flags flags) { __mtl_threadgroup_barrier(int(flags)); }
__MTL_INLINE void simdgroup_barrier(mem_flags flags) { __mtl_simdgroup_barrier(int(flags)); }

// A relaxed barrier orders no memory. One whose scope reaches past its own group is also a fence.
#define __MTL_SCOPED_BARRIER(name, own_scope)                                                \
  __MTL_INLINE void name(mem_flags flags, memory_order order, thread_scope scope = own_scope) { \
    if (scope > own_scope) atomic_thread_fence(flags, order, scope);                         \
    name(order == memory_order_relaxed ? mem_flags::mem_none : flags);                       \
    if (scope > own_scope) atomic_thread_fence(flags, order, scope);                         \
  }

__MTL_SCOPED_BARRIER(threadgroup_barrier, thread_scope_threadgroup)
__MTL_SCOPED_BARRIER(simdgroup_barrier, thread_scope_simdgroup)

}  // namespace metal
