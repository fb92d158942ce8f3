// A Mac's GPU takes denormal floats for zero, as kernels do here. So must the arithmetic that they are compared with.
#pragma once

#include <cstdint>

// Runs a function on each of the threads among which PyTorch's operators share their work.
extern "C" __attribute__((weak)) void GOMP_parallel(void (*function)(void*), void* data, unsigned threads,
                                                    unsigned flags);

namespace metalloid {

#ifdef __x86_64__
constexpr uint64_t FLUSH_TO_ZERO = 0x8040;  // of results and of operands
inline uint64_t float_mode() { return __builtin_ia32_stmxcsr(); }
inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
constexpr uint64_t FLUSH_TO_ZERO = 1 << 24;
inline uint64_t float_mode() { return __builtin_arm_rsr64("fpcr"); }
inline void set_float_mode(uint64_t mode) { __builtin_arm_wsr64("fpcr", mode); }
#endif

class FlushingDenormals {
  static inline thread_local uint64_t saved_;
  bool is_shared_;

  void on_each_thread(void (*function)(void*)) const {
    is_shared_&& GOMP_parallel ? GOMP_parallel(function, nullptr, 0, 0) : function(nullptr);
  }

 public:
  explicit FlushingDenormals(bool is_shared) : is_shared_(is_shared) {
    on_each_thread([](void*) { set_float_mode((saved_ = float_mode()) | FLUSH_TO_ZERO); });
  }

  ~FlushingDenormals() {
    on_each_thread([](void*) { set_float_mode(saved_); });
  }
};

}  // namespace metalloid
