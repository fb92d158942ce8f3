// A correct program. For each argument it runs once more, and leaves out the line with that number.
#import <Metal/Metal.h>
#include <stdlib.h>
#include <string.h>

#define KEPT if (left_out != __LINE__)
enum { COUNT = 4096, BYTES = COUNT * sizeof(float) };

static id<MTLComputePipelineState> twice;
float copy[COUNT];

static void encode(id<MTLCommandBuffer> commands, id<MTLBuffer> source, id<MTLBuffer> result) {
  id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoder];
  [encoder setComputePipelineState:twice];
  [encoder setBuffer:source offset:0 atIndex:0];
  [encoder setBuffer:result offset:0 atIndex:1];
  [encoder dispatchThreads:MTLSizeMake(COUNT, 1, 1) threadsPerThreadgroup:MTLSizeMake(64, 1, 1)];
  [encoder endEncoding];
}

static void run(id<MTLDevice> device, int left_out) {
  id<MTLCommandQueue> queue = [device newCommandQueue];
  id<MTLBuffer> source = [device newBufferWithLength:BYTES options:MTLResourceStorageModeManaged];
  id<MTLBuffer> result = [device newBufferWithLength:BYTES options:MTLResourceStorageModeShared];
  float *values = source.contents, *results = result.contents;
  values[0] = 1;
  KEPT [source didModifyRange:NSMakeRange(0, BYTES)];  // needed: stale-copy
  id<MTLCommandBuffer> commands = [queue commandBuffer];
  encode(commands, source, result);
  [commands commit];
  KEPT [commands waitUntilCompleted];  // needed: host-race
  memcpy(copy, results, BYTES);
  values[3] = 7;
  [commands waitUntilCompleted];

  __attribute__((objc_precise_lifetime)) id<MTLBuffer> kept = nil;
  commands = [queue commandBufferWithUnretainedReferences];
  @autoreleasepool {
    id<MTLBuffer> scratch = [device newBufferWithLength:BYTES options:MTLResourceStorageModePrivate];
    encode(commands, result, scratch);
    KEPT kept = scratch;  // needed: released-resource
  }
  [commands commit];
  [commands waitUntilCompleted];
}

int main(int count, char **arguments) {
  id<MTLDevice> device = MTLCreateSystemDefaultDevice();
  NSString *text = @"kernel void twice(device const float* x, device float* y, uint i [[thread_position_in_grid]]) {"
                    "  y[i] = 2 * x[i];"
                    "}";
  id<MTLLibrary> library = [device newLibraryWithSource:text options:nil error:NULL];
  twice = [device newComputePipelineStateWithFunction:[library newFunctionWithName:@"twice"] error:NULL];
  for (int rank = 1; rank < count; rank++) @autoreleasepool {
    run(device, atoi(arguments[rank]));
  }
}
