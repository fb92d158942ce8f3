#pragma once

#include <ATen/mps/MPSDevice.h>
#include <torch/mps.h>

#include <exception>

namespace at::mps {

enum class SyncType { NONE, COMMIT, COMMIT_AND_WAIT, COMMIT_AND_CONTINUE, COMMIT_ADAPTIVE };

struct MPSStream {
  id<MTLDevice> device() const { return MPSDevice::getInstance()->device(); }
  id<MTLCommandQueue> commandQueue() const { return (__bridge id)metalloid::ask("command_queue"); }
  id<MTLCommandBuffer> commandBuffer() { return torch::mps::get_command_buffer(); }
  id<MTLComputeCommandEncoder> commandEncoder() { return (__bridge id)metalloid::ask("encoder"); }
  dispatch_queue_t queue() const { return torch::mps::get_dispatch_queue(); }
  void endKernelCoalescing() { metalloid::ask("end_encoder"); }
  void addCompletedHandler(MTLCommandBufferHandler handler) { [commandBuffer() addCompletedHandler:handler]; }

  void synchronize(SyncType type) {
    if (type == SyncType::NONE) return endKernelCoalescing();
    type == SyncType::COMMIT_AND_WAIT ? torch::mps::synchronize() : torch::mps::commit();
  }
};

inline MPSStream* getCurrentMPSStream() {
  static MPSStream stream;
  return &stream;
}

inline MPSStream* getDefaultMPSStream() { return getCurrentMPSStream(); }

inline void dispatch_sync_with_rethrow(dispatch_queue_t queue, void (^block)()) {
  std::exception_ptr thrown, *place = &thrown;
  dispatch_sync(queue, ^{
    try {
      block();
    } catch (...) {
      *place = std::current_exception();
    }
  });
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace at::mps
