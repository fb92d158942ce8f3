// The memory of "mps". Each of its storages stands in front of a real one, on the CPU or on an NVIDIA GPU.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/TensorImpl.h>
#include <c10/core/UndefinedTensorImpl.h>

#include <cstdlib>
#include <cstring>
#include <mutex>

namespace metalloid {

using c10::Device, c10::DispatchKey, c10::DispatchKeySet, c10::Storage, c10::TensorImpl;

inline const Device MPS(c10::kMPS, 0);
inline bool has_cuda = false;

// Where kernels run, and so where new memory lies.
inline Device backing_device() {
  const char* name = has_cuda ? std::getenv("METALLOID_DEVICE") : nullptr;
  if (!name || std::strncmp(name, "cuda", 4)) return c10::kCPU;
  return Device(name).has_index() ? Device(name) : Device(c10::kCUDA, 0);
}

inline DispatchKeySet backend_of(Device device) {
  using enum c10::BackendComponent;
  return DispatchKeySet(device.is_mps() ? MPSBit : device.is_cpu() ? CPUBit : CUDABit);
}

inline Storage make_storage(size_t bytes, c10::DataPtr data, c10::Allocator* allocator) {
  return Storage(Storage::use_byte_size_t(), bytes, std::move(data), allocator, allocator != nullptr);
}

inline void let_go(void* kept) { delete static_cast<Storage*>(kept); }

// The bytes of a storage, which lives for as long as the result does.
inline c10::DataPtr borrow(const Storage& owner, Device device) {
  return {owner.mutable_data(), new Storage(owner), let_go, device};
}

class Memory final : public c10::DeviceAllocator {
  struct Block {
    Storage real;
    size_t counted;
  };

  static inline std::mutex mutex_;
  static inline c10::CachingAllocator::Stat bytes_, blocks_;

  static void release(void* context) {
    std::unique_ptr<Block> block(static_cast<Block*>(context));
    std::lock_guard lock(mutex_);
    bytes_.decrease(block->counted);
    blocks_.decrease(1);
  }

 public:
  static c10::DataPtr front_of(const Storage& real) {
    std::lock_guard lock(mutex_);
    bytes_.increase(real.nbytes());
    blocks_.increase(1);
    return {real.mutable_data(), new Block{real, real.nbytes()}, release, MPS};
  }

  // What `from_blob` has made, as in saving a storage, has no block.
  static Storage behind(const Storage& front) {
    if (auto* block = front.data_ptr().cast_context<Block>(release)) return block->real;
    return make_storage(front.nbytes(), borrow(front, backing_device()), nullptr);
  }

  static c10::CachingAllocator::Stat bytes() { return std::lock_guard(mutex_), bytes_; }
  static c10::CachingAllocator::Stat blocks() { return std::lock_guard(mutex_), blocks_; }

  c10::DataPtr allocate(size_t bytes) override {
    c10::Allocator* real = c10::GetAllocator(backing_device().type());
    return front_of(make_storage(bytes, real->allocate(bytes), real));
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex) override {
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes[0] = stats.reserved_bytes[0] = bytes();
    stats.allocation[0] = blocks();
    return stats;
  }

  void resetPeakStats(c10::DeviceIndex) override {
    std::lock_guard lock(mutex_);
    bytes_.reset_peak();
    blocks_.reset_peak();
  }

  void resetAccumulatedStats(c10::DeviceIndex) override {
    std::lock_guard lock(mutex_);
    bytes_.reset_accumulated();
    blocks_.reset_accumulated();
  }

  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override {}
  void recordStream(const c10::DataPtr&, c10::Stream) override {}
};

// It is never destroyed, because tensors outlive static objects.
inline Memory* const memory = new Memory;

inline Storage storage_before(const Storage& real) {
  return make_storage(real.nbytes(), Memory::front_of(real), memory);
}

// A sparse tensor has no storage. Its parts are those of the real device, and only the whole says where it is.
struct Label : TensorImpl {
  static void set(TensorImpl* tensor, Device device) {
    tensor->_change_backend_component_keys(device);
    tensor->*&Label::device_opt_ = device;
  }
};

// The same elements, seen through another storage and so on its device.
inline c10::intrusive_ptr<TensorImpl, c10::UndefinedTensorImpl> twin_of(const TensorImpl& tensor, Storage storage) {
  constexpr DispatchKeySet lazy({DispatchKey::Conjugate, DispatchKey::Negative, DispatchKey::ZeroTensor});
  auto keys = DispatchKeySet(DispatchKey::Dense) | backend_of(storage.device());
  auto twin = c10::make_intrusive<TensorImpl, c10::UndefinedTensorImpl>(
      std::move(storage), keys | (tensor.key_set() & lazy), tensor.dtype());
  twin->set_sizes_and_strides(tensor.sizes(), tensor.strides(), tensor.storage_offset());
  return twin;
}

}  // namespace metalloid
