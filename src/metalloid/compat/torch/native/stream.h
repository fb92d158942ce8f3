// The way to the stream on which extensions in Objective-C++ encode. It is Python's, in `extensions.py`.
#pragma once

#include <atomic>

#include "memory.h"

namespace metalloid {

inline void* (*on_request)(const char* request, c10::StorageImpl* front, c10::StorageImpl* real);
inline std::atomic<bool> has_stream = false;

inline void* ask(const char* request, c10::StorageImpl* storage = nullptr) {
  Storage real;
  if (storage) {
    real = Memory::behind(Storage(c10::intrusive_ptr<c10::StorageImpl>::reclaim_copy(storage)));
    TORCH_CHECK(real.device().is_cpu(), "extensions in Objective-C++ need the memory of \"mps\" on the CPU");
  }
  has_stream = true;
  return on_request(request, storage, real.unsafeGetStorageImpl());
}

// For what only has to happen once there is a stream.
inline void tell(const char* request) {
  if (has_stream) ask(request);
}

}  // namespace metalloid
