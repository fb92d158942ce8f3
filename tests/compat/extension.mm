// An extension of PyTorch as a Mac's are written, in both of the usual ways.
#include <ATen/native/mps/OperationUtils.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>
#include <torch/mps.h>

static const char* SOURCE = R"(
kernel void scale(device float* out, const device float* x, constant float& by, uint i [[thread_position_in_grid]]) {
    out[i] = x[i] * by;
}
)";

static id<MTLComputePipelineState> pipeline() {
  static id<MTLDevice> device = MTLCreateSystemDefaultDevice();
  static id<MTLLibrary> library = [device newLibraryWithSource:@(SOURCE) options:nil error:nil];
  static id<MTLComputePipelineState> state =
      [device newComputePipelineStateWithFunction:[library newFunctionWithName:@"scale"] error:nil];
  return state;
}

static at::Tensor with_own_encoder(const at::Tensor& x, double factor, int64_t threads) {
  TORCH_CHECK(x.is_contiguous(), "x must be contiguous");
  at::Tensor out = at::empty_like(x);
  @autoreleasepool {
    id<MTLCommandBuffer> commands = torch::mps::get_command_buffer();
    dispatch_sync(torch::mps::get_dispatch_queue(), ^{
      id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoder];
      float by = factor;
      [encoder setComputePipelineState:pipeline()];
      [encoder setBuffer:__builtin_bit_cast(id<MTLBuffer>, out.storage().data()) offset:0 atIndex:0];
      [encoder setBuffer:__builtin_bit_cast(id<MTLBuffer>, x.storage().data()) offset:4 * x.storage_offset() atIndex:1];
      [encoder setBytes:&by length:sizeof by atIndex:2];
      [encoder dispatchThreads:MTLSizeMake(threads, 1, 1) threadsPerThreadgroup:MTLSizeMake(32, 1, 1)];
      [encoder endEncoding];
      torch::mps::commit();
    });
  }
  return out;
}

static at::Tensor with_shared_encoder(const at::Tensor& x, double factor, int64_t threads) {
  using namespace at::native::mps;
  id<MTLComputeCommandEncoder> encoder = getCurrentMPSStream()->commandEncoder();
  at::Tensor dense = x.contiguous(), out = at::empty_like(dense);
  dispatch_sync_with_rethrow(getCurrentMPSStream()->queue(), ^{
    TORCH_CHECK(threads, "no threads");
    [encoder setComputePipelineState:pipeline()];
    mtl_setArgs(encoder, out, dense, float(factor));
    mtl_dispatch1DJob(encoder, pipeline(), threads);
  });
  return out;
}

TORCH_LIBRARY(extension, library) {
  library.def("own(Tensor x, float factor, int threads) -> Tensor");
  library.def("shared(Tensor x, float factor, int threads) -> Tensor");
}

TORCH_LIBRARY_IMPL(extension, MPS, library) {
  library.impl("own", with_own_encoder);
  library.impl("shared", with_shared_encoder);
}
