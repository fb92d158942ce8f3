// What PyTorch asks of any device: a guard with streams and events, generators, and the hooks that find them.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/detail/MPSHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <bit>
#include <chrono>

#include "stream.h"

namespace metalloid {

// An error that a kernel has reported waits here until the program waits for the GPU.
class ReportedError {
  static inline std::mutex mutex_;
  static inline std::optional<std::string> message_;

 public:
  static void keep(const char* message) {
    std::lock_guard lock(mutex_);
    if (!message_) message_ = message;
  }

  static void raise() {
    std::lock_guard lock(mutex_);
    if (auto message = std::exchange(message_, std::nullopt))
      throw c10::AcceleratorError({__func__, __FILE__, __LINE__}, 1, *message);
  }
};

inline void finish_work() {
  tell("commit");
  if (Device device = backing_device(); !device.is_cpu())
    c10::impl::getDeviceGuardImpl(device.type())->synchronizeDevice(device.index());
}

inline void synchronize() {
  finish_work();
  ReportedError::raise();
}

// One device with one stream, whose work is done by the time that it has been asked for.
struct Guard final : c10::impl::NoOpDeviceGuardImpl<c10::kMPS> {
  using Clock = std::chrono::steady_clock;
  using Stream = c10::Stream;

  Device exchangeDevice(Device) const override { return MPS; }
  Device getDevice() const override { return MPS; }
  Stream getStream(Device) const noexcept override { return Stream(Stream::DEFAULT, MPS); }
  Stream getDefaultStream(Device) const override { return getStream(MPS); }
  Stream getNewStream(Device, int) const override { return getStream(MPS); }
  Stream exchangeStream(Stream) const noexcept override { return getStream(MPS); }
  void synchronizeDevice(c10::DeviceIndex) const override { synchronize(); }
  void synchronizeStream(const Stream&) const override { synchronize(); }

  void record(void** event, const Stream&, c10::DeviceIndex, c10::EventFlag) const override {
    finish_work();
    destroyEvent(*event, 0);
    *event = new Clock::time_point(Clock::now());
  }

  double elapsedTime(void* start, void* end, c10::DeviceIndex) const override {
    auto elapsed = *static_cast<Clock::time_point*>(end) - *static_cast<Clock::time_point*>(start);
    return std::chrono::duration<double, std::milli>(elapsed).count();
  }

  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override {
    delete static_cast<Clock::time_point*>(event);
  }

  void block(void*, const Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
  void synchronizeEvent(void*) const override {}
};

struct Generator final : c10::GeneratorImpl {
  at::Generator real;

  explicit Generator(at::Generator real) : GeneratorImpl(MPS, DispatchKeySet(DispatchKey::MPS)), real(real) {}

  void set_current_seed(uint64_t seed) override { real.set_current_seed(seed); }
  uint64_t current_seed() const override { return real.current_seed(); }
  uint64_t seed() override { return real.seed(); }
  // The CPU's generator has no offset, and pickling asks every other for one.
  void set_offset(uint64_t offset) override { real.device().is_cpu() ? void() : real.set_offset(offset); }
  uint64_t get_offset() const override { return real.device().is_cpu() ? 0 : real.get_offset(); }
  void set_state(const TensorImpl& state) override { real.unsafeGetGeneratorImpl()->set_state(state); }
  c10::intrusive_ptr<TensorImpl> get_state() const override { return real.unsafeGetGeneratorImpl()->get_state(); }
  GeneratorImpl* clone_impl() const override { return new Generator(real.clone()); }
};

// PyTorch allows one accelerator, and autograd works on no other GPU. It asks each device whether it was built.
inline bool is_cuda_the_accelerator = false;

struct Hooks final : at::MPSHooksInterface {
  void init() const override {}
  bool hasMPS() const override { return true; }
  bool isAvailable() const override { return true; }
  bool isBuilt() const override { return !is_cuda_the_accelerator; }
  bool isOnMacOSorNewer(unsigned, unsigned) const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  c10::DeviceIndex deviceCount() const override { return 1; }
  c10::DeviceIndex getCurrentDevice() const override { return 0; }
  c10::Allocator* getMPSDeviceAllocator() const override { return memory; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetAllocator(c10::kCPU); }
  size_t getCurrentAllocatedMemory() const override { return Memory::bytes().current; }
  void deviceSynchronize() const override { synchronize(); }
  void commitStream() const override { tell("commit"); }
  void* getCommandBuffer() const override { return ask("command_buffer"); }
  void* getDispatchQueue() const override { return ask("dispatch_queue"); }
  void emptyCache() const override {}

  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override {
    static const auto* on_cpu = new auto(at::make_generator<Generator>(at::detail::getDefaultCPUGenerator()));
    if (backing_device().is_cpu()) return *on_cpu;
    const at::Generator& real = at::detail::getCUDAHooks().getDefaultGenerator(backing_device().index());
    static const auto* on_gpu = new auto(at::make_generator<Generator>(real));
    return *on_gpu;
  }

  at::Generator getNewGenerator(c10::DeviceIndex) const override {
    Device device = backing_device();
    return at::make_generator<Generator>(device.is_cpu() ? at::detail::createCPUGenerator()
                                                         : at::detail::getCUDAHooks().getNewGenerator(device.index()));
  }
};

// PyTorch chooses its hooks once, as it is imported. They hold no data, so an object can change its class in place.
template <class Class>
void exchange_class(const void* hooks) {
  static_assert(sizeof(Class) == sizeof(void*));
  static Class* const other = new Class;
  std::swap(*static_cast<void**>(const_cast<void*>(hooks)), *reinterpret_cast<void**>(other));
}

// A real GPU keeps its hooks but for that answer, so they get a copy of their table of virtual functions.
inline void exchange_cuda_table() {
  constexpr size_t HEADER = 2, MOST_SLOTS = 128;
  void**& table = *reinterpret_cast<void***>(const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks()));
  static void** other = [&] {
    auto* copy = new void*[HEADER + MOST_SLOTS] + HEADER;
    std::memcpy(copy - HEADER, table - HEADER, (HEADER + MOST_SLOTS) * sizeof(void*));
    auto method = std::bit_cast<std::array<size_t, 2>>(&at::AcceleratorHooksInterface::isBuilt);
    copy[method[0] / sizeof(void*)] = reinterpret_cast<void*>(+[](const void*) { return is_cuda_the_accelerator; });
    return copy;
  }();
  std::swap(table, other);
}

// A second call undoes it. CUDA gives up its claim to be the accelerator.
inline void exchange_hooks() {
  exchange_class<Hooks>(&at::detail::getMPSHooks());
  has_cuda ? exchange_cuda_table() : exchange_class<at::CUDAHooksInterface>(&at::detail::getCUDAHooks());
}

}  // namespace metalloid
