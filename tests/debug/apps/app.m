#import "DispatchCapture.m"

int main(int count, char **arguments) {
    id<MTLDevice> device = MTLCreateSystemDefaultDevice();
    float values[] = {0, 1, 2, 3, 4, 5, 6, 7}, gain = 2;
    id<MTLBuffer> buffer = [device newBufferWithBytes:values length:sizeof values options:MTLResourceStorageModeShared];
    MTLTextureDescriptor *shape = [MTLTextureDescriptor texture2DDescriptorWithPixelFormat:MTLPixelFormatBGRA8Unorm
                                                                                     width:2 height:1 mipmapped:NO];
    id<MTLTexture> image = [device newTextureWithDescriptor:shape];
    uint8_t texels[] = {0, 0, 0, 0, 0, 0, 255, 0};
    [image replaceRegion:MTLRegionMake2D(0, 0, 2, 1) mipmapLevel:0 withBytes:texels bytesPerRow:8];

    DispatchCapture *capture = [[DispatchCapture alloc] initWithLibrary:[NSData dataWithContentsOfFile:@(arguments[1])]
                                                                 kernel:@"shade"];
    capture.constants = @{@"extra": @100};
    capture.options = @{@"defines": @{@"FACTOR": @3}, @"fast_math": @NO};
    [capture setBuffer:buffer offset:0 atIndex:0];
    [capture setBuffer:buffer offset:16 atIndex:1];
    [capture setBytes:&gain length:sizeof gain atIndex:2];
    [capture setThreadgroupMemoryLength:16 atIndex:0];
    [capture setTexture:image format:@"bgra8Unorm" texelBytes:4 atIndex:0];
    MTLSize size = MTLSizeMake(4, 1, 1);
    return ![capture writeToURL:[NSURL fileURLWithPath:@(arguments[2])] grid:size threadgroup:size];
}
