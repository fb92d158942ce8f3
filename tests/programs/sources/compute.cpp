// Metal from metal-cpp. It is built with count.metal, and its argument is the number of threads that count.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION
#include <Metal/Metal.hpp>
#include <atomic>
#include <iostream>

#include "expect.h"

int main(int argc, char **argv) {
  auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
  auto device = NS::TransferPtr(MTL::CreateSystemDefaultDevice());
  if (std::string(argv[1]) == "render") MTL::RenderPipelineDescriptor::alloc();
  EXPECT(device->maxThreadsPerThreadgroup().width == 1024 && !device->supportsRaytracing());

  NS::Error *error = nullptr;
  EXPECT(!device->newLibrary(NS::String::string("kernel void broken(", NS::UTF8StringEncoding), nullptr, &error));
  EXPECT(error->domain()->isEqualToString(MTLSTR("MTLLibraryErrorDomain")) &&
         error->code() == MTL::LibraryErrorCompileFailure);

  auto library = NS::TransferPtr(device->newDefaultLibrary());
  auto pipeline =
      NS::TransferPtr(device->newComputePipelineState(library->newFunction(MTLSTR("count"))->autorelease(), &error));
  MTL::Buffer *total = device->newBuffer(4, MTL::ResourceStorageModeShared);
  MTL::CommandBuffer *commands = device->newCommandQueue()->autorelease()->commandBuffer();
  MTL::ComputeCommandEncoder *encoder = commands->computeCommandEncoder();
  encoder->setComputePipelineState(pipeline.get());
  encoder->setBuffer(total, 0, 0);
  encoder->dispatchThreads(MTL::Size(std::stoi(argv[1]), 1, 1), MTL::Size(64, 1, 1));
  encoder->endEncoding();
  std::atomic<double> end = 0;
  commands->addCompletedHandler([&](MTL::CommandBuffer *same) { end = same->GPUEndTime(); });
  commands->commit();
  commands->waitUntilCompleted();
  EXPECT(end > 0);
  std::cout << device->name()->utf8String() << " counted " << *static_cast<unsigned *>(total->contents()) << "\n";
  return failures;
}
