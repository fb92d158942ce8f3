// Metal from Objective-C, with each kind of argument and result. It is built with move.metal and count.metal.
#import <Metal/Metal.h>

#include "expect.h"
#include "shared.h"

static id<MTLDevice> device;
static id<MTLCommandQueue> queue;

static void run(void (^encode)(id<MTLComputeCommandEncoder>)) {
  id<MTLCommandBuffer> commands = [queue commandBuffer];
  id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoder];
  encode(encoder);
  [encoder endEncoding];
  dispatch_semaphore_t done = dispatch_semaphore_create(0);
  [commands addCompletedHandler:^(id<MTLCommandBuffer> same) {
    EXPECT(same.status == MTLCommandBufferStatusCompleted && same.commandQueue == queue && !same.error);
    dispatch_semaphore_signal(done);
  }];
  [commands commit];
  dispatch_semaphore_wait(done, DISPATCH_TIME_FOREVER);
  EXPECT(commands.GPUEndTime >= commands.GPUStartTime && commands.GPUStartTime > 0);
}

static void default_library(void) {
  id<MTLLibrary> library = [device newDefaultLibrary];
  EXPECT([[NSSet setWithArray:library.functionNames] isEqual:[NSSet setWithArray:@[ @"move", @"count" ]]]);
  NSURL *url = [NSBundle.mainBundle URLForResource:@"default" withExtension:@"metallib"];
  EXPECT([device newLibraryWithURL:url error:NULL].functionNames.count == 2 &&
         ![library newFunctionWithName:@"absent"]);

  MTLFunctionConstantValues *constants = [MTLFunctionConstantValues new];
  [constants setConstantValue:&(bool){true} type:MTLDataTypeBool atIndex:0];
  NSError *error;
  MTLAutoreleasedComputePipelineReflection reflection;
  id<MTLFunction> function = [library newFunctionWithName:@"move" constantValues:constants error:&error];
  id<MTLComputePipelineState> pipeline = [device newComputePipelineStateWithFunction:function
                                                                             options:MTLPipelineOptionBindingInfo
                                                                          reflection:&reflection
                                                                               error:&error];
  EXPECT(!error && [reflection.bindings[1].name isEqual:@"motion"] && pipeline.threadExecutionWidth == 32);

  simd_float3 points[] = {{1, 2, 3}, {4, 5, 6}};
  id<MTLBuffer> buffer = [device newBufferWithBytes:points length:sizeof points options:MTLResourceStorageModeShared];
  buffer.label = @"points é";
  run(^(id<MTLComputeCommandEncoder> encoder) {
    Motion motion = {2, {10, 20, 30}, {{{0, 1}, {-1, 0}}}};
    [encoder setComputePipelineState:pipeline];
    id<MTLBuffer> __unsafe_unretained buffers[] = {buffer};
    [encoder setBuffers:buffers offsets:(NSUInteger[]){0} withRange:NSMakeRange(0, 1)];
    [encoder setBytes:&motion length:sizeof motion atIndex:1];
    motion.scale = 0;  // The encoder has its own copy.
    [encoder dispatchThreads:MTLSizeMake(2, 1, 1) threadsPerThreadgroup:MTLSizeMake(2, 1, 1)];
  });
  simd_float3 *moved = (simd_float3 *)buffer.contents;
  EXPECT(simd_equal(moved[1], simd_make_float3(0, 28, 42)) && [buffer.label isEqual:@"points é"] &&
         buffer.device == device);
}

static void textures_from_source(void) {
  NSError *error;
  EXPECT(![device newLibraryWithSource:@"kernel void broken(" options:nil error:&error]);
  EXPECT([error.domain isEqual:MTLLibraryErrorDomain] && error.code == MTLLibraryErrorCompileFailure);
  EXPECT([error.localizedDescription containsString:@"error"]);

  MTLCompileOptions *options = [MTLCompileOptions new];
  options.preprocessorMacros = @{@"GAIN" : @2.5, @"TYPE" : @"float", @"BIAS" : @-1};
  NSString *source =
      @"kernel void gain(metal::texture2d<TYPE, metal::access::read_write> t, uint2 at [[thread_position_in_grid]])"
       "{ t.write(t.read(at) * GAIN + BIAS, at); }";
  __block id<MTLLibrary> library;
  dispatch_semaphore_t compiled = dispatch_semaphore_create(0);
  [device newLibraryWithSource:source
                       options:[options copy]
             completionHandler:^(id<MTLLibrary> made, NSError *failure) {
               library = made;
               dispatch_semaphore_signal(compiled);
             }];
  dispatch_semaphore_wait(compiled, DISPATCH_TIME_FOREVER);

  MTLTextureDescriptor *descriptor = [MTLTextureDescriptor texture2DDescriptorWithPixelFormat:MTLPixelFormatR32Float
                                                                                        width:2
                                                                                       height:2
                                                                                    mipmapped:NO];
  descriptor.usage = MTLTextureUsageShaderRead | MTLTextureUsageShaderWrite;
  id<MTLTexture> texture = [device newTextureWithDescriptor:descriptor];
  float texels[] = {1, 2, 3, 4};
  [texture replaceRegion:MTLRegionMake2D(0, 0, 2, 2) mipmapLevel:0 withBytes:texels bytesPerRow:8];
  run(^(id<MTLComputeCommandEncoder> encoder) {
    [encoder setComputePipelineState:[device newComputePipelineStateWithFunction:[library newFunctionWithName:@"gain"]
                                                                           error:NULL]];
    [encoder setTexture:texture atIndex:0];
    [encoder dispatchThreadgroups:MTLSizeMake(1, 1, 1) threadsPerThreadgroup:MTLSizeMake(2, 2, 1)];
  });
  [texture getBytes:texels bytesPerRow:8 fromRegion:MTLRegionMake2D(0, 1, 2, 1) mipmapLevel:0];
  EXPECT(texels[0] == 6.5 && texels[1] == 9);

  MTLSamplerDescriptor *sampler = [MTLSamplerDescriptor new];
  sampler.lodMinClamp = 1.5;
  EXPECT(sampler.lodMinClamp == 1.5);
}

static void memory(void) {
  NSUInteger before = device.currentAllocatedSize;
  dispatch_semaphore_t freed = dispatch_semaphore_create(0);
  @autoreleasepool {
    vm_address_t pages;
    vm_allocate(mach_task_self(), &pages, vm_page_size, VM_FLAGS_ANYWHERE);
    id<MTLBuffer> buffer = [device newBufferWithBytesNoCopy:(void *)pages
                                                     length:vm_page_size
                                                    options:0
                                                deallocator:^(void *memory, NSUInteger length) {
                                                  EXPECT(memory == (void *)pages && length == vm_page_size);
                                                  dispatch_semaphore_signal(freed);
                                                }];
    id<MTLCommandBuffer> commands = [queue commandBuffer];
    id<MTLBlitCommandEncoder> encoder = [commands blitCommandEncoder];
    [encoder fillBuffer:buffer range:NSMakeRange(1, 2) value:0xfe];
    [encoder endEncoding], [commands commit], [commands waitUntilCompleted];
    EXPECT(*(uint32_t *)pages == 0xfefe00);
  }
  EXPECT(!dispatch_semaphore_wait(freed, dispatch_time(DISPATCH_TIME_NOW, 60 * NSEC_PER_SEC)) &&
         device.currentAllocatedSize <= before);
}

int main(void) {
  const char *name;
  @autoreleasepool {
    device = MTLCreateSystemDefaultDevice(), queue = [device newCommandQueue];
    name = device.name.UTF8String;  // The device owns it.
    EXPECT(MTLCopyAllDevices()[0] == device && [device conformsToProtocol:@protocol(MTLDevice)] && !device.lowPower);
    EXPECT(device.maxThreadsPerThreadgroup.depth == 1024 && [device supportsFamily:MTLGPUFamilyApple7]);
    default_library(), textures_from_source(), memory();
  }
  puts(name);
  return failures;
}
