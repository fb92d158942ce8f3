// Writes one dispatch as a .mtldispatch file, for `metalloid run|check|profile|debug`.
// Copy this file into your app, and #import it in one source that is compiled with ARC.
//
// Make the calls that you make on the encoder. Write before you commit, once earlier work has completed.

#import <Foundation/Foundation.h>
#import <Metal/Metal.h>

@interface DispatchCapture : NSObject
/// By name or index.
@property(copy) NSDictionary<NSString *, id> *constants;
/// Such as @{@"defines": @{@"TILE": @16}, @"fast_math": @NO}.
@property(copy) NSDictionary<NSString *, id> *options;
/// `library` is Metal source that includes no file of yours, or what `metalloid compile` has saved.
- (instancetype)initWithLibrary:(NSData *)library kernel:(NSString *)kernel;
- (void)setBuffer:(id<MTLBuffer>)buffer offset:(NSUInteger)offset atIndex:(NSUInteger)index;
- (void)setBytes:(const void *)bytes length:(NSUInteger)length atIndex:(NSUInteger)index;
/// The first level of a 2D texture. `format` is a name such as @"bgra8Unorm".
- (void)setTexture:(id<MTLTexture>)texture format:(NSString *)format texelBytes:(NSUInteger)size atIndex:(NSUInteger)index;
- (void)setThreadgroupMemoryLength:(NSUInteger)length atIndex:(NSUInteger)index;
/// `grid` counts threads. It fails for a private resource: blit that to a shared one first.
- (BOOL)writeToURL:(NSURL *)file grid:(MTLSize)grid threadgroup:(MTLSize)threadgroup;
@end

@implementation DispatchCapture {
    NSData *_library;
    NSString *_kernel;
    NSMutableArray *_blocks;  // buffers, textures and data
    NSMutableDictionary *_buffers, *_textures, *_lengths;
}

- (instancetype)initWithLibrary:(NSData *)library kernel:(NSString *)kernel {
    if ((self = [super init])) {
        _library = library, _kernel = kernel, _blocks = [NSMutableArray new], _constants = @{}, _options = @{};
        _buffers = [NSMutableDictionary new], _textures = [NSMutableDictionary new], _lengths = [NSMutableDictionary new];
    }
    return self;
}

- (NSNumber *)blockOf:(id)content {
    for (NSUInteger at = 0; at < _blocks.count; at++)
        if (_blocks[at] == content) return @(at);
    [_blocks addObject:content];
    return @(_blocks.count - 1);
}

- (void)setBuffer:(id<MTLBuffer>)buffer offset:(NSUInteger)offset atIndex:(NSUInteger)index {
    _buffers[@(index).stringValue] = @{@"memory": [self blockOf:buffer], @"offset": @(offset)};
}

- (void)setBytes:(const void *)bytes length:(NSUInteger)length atIndex:(NSUInteger)index {
    _buffers[@(index).stringValue] = @{@"memory": [self blockOf:[NSData dataWithBytes:bytes length:length]]};
}

- (void)setTexture:(id<MTLTexture>)texture format:(NSString *)format texelBytes:(NSUInteger)size atIndex:(NSUInteger)index {
    NSArray *levels = @[ @[ @(texture.height), @(texture.width), @(size) ] ];
    NSNumber *block = [self blockOf:@[ texture, @(size) ]];
    _textures[@(index).stringValue] = @{@"memory": block, @"format": format, @"dtype": @"uint8", @"levels": levels};
}

- (void)setThreadgroupMemoryLength:(NSUInteger)length atIndex:(NSUInteger)index {
    _lengths[@(index).stringValue] = @(length);
}

static NSData *contentsOfBlock(id block) {
    if ([block isKindOfClass:NSData.class]) return block;
    if (![block isKindOfClass:NSArray.class]) {
        id<MTLBuffer> buffer = block;
        return buffer.storageMode == MTLStorageModePrivate ? nil : [NSData dataWithBytes:buffer.contents length:buffer.length];
    }
    id<MTLTexture> texture = ((NSArray *)block)[0];
    if (texture.storageMode == MTLStorageModePrivate) return nil;
    NSUInteger row = texture.width * [((NSArray *)block)[1] unsignedIntegerValue];
    NSMutableData *texels = [NSMutableData dataWithLength:row * texture.height];
    MTLRegion region = MTLRegionMake2D(0, 0, texture.width, texture.height);
    [texture getBytes:texels.mutableBytes bytesPerRow:row fromRegion:region mipmapLevel:0];
    return texels;
}

- (BOOL)writeToURL:(NSURL *)file grid:(MTLSize)grid threadgroup:(MTLSize)threadgroup {
    NSMutableData *data = [_library mutableCopy];
    NSMutableArray *memory = [NSMutableArray new];
    for (id block in _blocks) {
        NSData *content = contentsOfBlock(block);
        if (!content) return NO;
        [memory addObject:@{@"data": @[ @(data.length), @(content.length) ]}];
        [data appendData:content];
    }
    NSDictionary *entries = @{
        @"kernel": _kernel, @"library": @[ @0, @(_library.length) ], @"options": _options, @"constants": _constants,
        @"grid": @[ @(grid.width), @(grid.height), @(grid.depth) ],
        @"threadgroup": @[ @(threadgroup.width), @(threadgroup.height), @(threadgroup.depth) ],
        @"memory": memory, @"buffers": _buffers, @"textures": _textures, @"threadgroup_memory": _lengths,
    };
    NSData *manifest = [NSJSONSerialization dataWithJSONObject:entries options:0 error:nil];

    struct { uint32_t version, manifest; uint64_t data; } header = {1, (uint32_t)manifest.length, data.length};
    NSMutableData *whole = [NSMutableData dataWithBytes:"\x89MTLDSP\n" length:8];
    [whole appendBytes:&header length:sizeof header];
    [whole appendData:manifest];
    [whole appendData:data];
    uint32_t low = 1, high = 0;
    for (const uint8_t *at = (const uint8_t *)whole.bytes, *end = at + whole.length; at < end; at++)
        low = (low + *at) % 65521, high = (high + low) % 65521;
    uint32_t checksum = high << 16 | low;
    [whole appendBytes:&checksum length:sizeof checksum];
    return [whole writeToURL:file atomically:YES];
}
@end
