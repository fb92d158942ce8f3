#pragma once

#include <Metal/Metal.h>
#include <c10/core/Allocator.h>

namespace at::mps {

struct MPSDevice {
  static MPSDevice* getInstance() {
    static MPSDevice instance;
    return &instance;
  }

  id<MTLDevice> device() const { return (__bridge id)metalloid::ask("device"); }
};

inline bool is_available() { return true; }
inline c10::Allocator* GetMPSAllocator(bool = false) { return c10::GetAllocator(c10::kMPS); }

}  // namespace at::mps
