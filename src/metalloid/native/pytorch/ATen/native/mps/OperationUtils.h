// What extensions use of PyTorch's helpers for kernels. Those for MPSGraph are left out, as that framework is.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/mps/MPSStream.h>

#include <algorithm>

namespace at::native::mps {

using namespace at::mps;

inline id<MTLBuffer> getMTLBufferStorage(const TensorBase& tensor) {
  TORCH_CHECK(tensor.is_mps(), "Passed CPU tensor to MPS op");
  return (__bridge id)tensor.storage().data();
}

template <class Value, class = void>
constexpr bool is_container = false;
template <class Value>
constexpr bool is_container<Value, std::void_t<decltype(std::declval<Value>().data())>> = true;

template <class Value>
void mtl_setBytes(id<MTLComputeCommandEncoder> encoder, const Value& value, unsigned index) {
  if constexpr (is_container<Value>) {
    [encoder setBytes:value.data() length:value.size() * sizeof *value.data() atIndex:index];
  } else {
    static_assert(std::is_trivially_copyable_v<Value>);
    [encoder setBytes:&value length:sizeof value atIndex:index];
  }
}

inline void mtl_setBuffer(id<MTLComputeCommandEncoder> encoder, const TensorBase& tensor, unsigned index) {
  if (tensor.is_cpu() && !tensor.dim() && tensor.scalar_type() == kDouble)
    return mtl_setBytes(encoder, float(*tensor.const_data_ptr<double>()), index);
  if (tensor.is_cpu() && !tensor.dim())
    return [encoder setBytes:tensor.const_data_ptr() length:tensor.element_size() atIndex:index];
  [encoder setBuffer:getMTLBufferStorage(tensor) offset:tensor.storage_offset() * tensor.element_size() atIndex:index];
}

template <unsigned First = 0, class... Values>
void mtl_setArgs(id<MTLComputeCommandEncoder> encoder, const Values&... values) {
  unsigned index = First;
  auto set = [&](const auto& value) {
    if constexpr (std::is_base_of_v<TensorBase, std::decay_t<decltype(value)>>)
      mtl_setBuffer(encoder, value, index++);
    else
      mtl_setBytes(encoder, value, index++);
  };
  (set(values), ...);
}

inline void mtl_dispatch1DJob(id<MTLComputeCommandEncoder> encoder, id<MTLComputePipelineState> pipeline,
                              NSUInteger length) {
  NSUInteger group = std::min<NSUInteger>(length, pipeline.maxTotalThreadsPerThreadgroup);
  [encoder dispatchThreads:MTLSizeMake(length, 1, 1) threadsPerThreadgroup:MTLSizeMake(group, 1, 1)];
}

}  // namespace at::native::mps
