#import <Metal/Metal.h>

int main(void) {
    id<MTLDevice> device = MTLCreateSystemDefaultDevice();
    id<MTLFunction> function = [[device newDefaultLibrary] newFunctionWithName:@"count_positive"];
    id<MTLComputePipelineState> pipeline = [device newComputePipelineStateWithFunction:function error:nil];

    float values[] = {1, -2, 3, 4};
    id<MTLBuffer> total = [device newBufferWithLength:sizeof(uint32_t) options:MTLResourceStorageModeShared];

    id<MTLCommandBuffer> commands = [[device newCommandQueue] commandBuffer];
    id<MTLComputeCommandEncoder> encoder = [commands computeCommandEncoder];
    [encoder setComputePipelineState:pipeline];
    [encoder setBytes:values length:sizeof values atIndex:0];
    [encoder setBuffer:total offset:0 atIndex:1];
    [encoder dispatchThreads:MTLSizeMake(4, 1, 1) threadsPerThreadgroup:MTLSizeMake(4, 1, 1)];
    [encoder endEncoding];
    [commands commit];
    [commands waitUntilCompleted];
    printf("%s counts %u\n", device.name.UTF8String, *(uint32_t *)total.contents);
}
