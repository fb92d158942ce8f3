"""Correct host programs, for the mutation test. Each line that ends with `# needed: KIND` is left out in turn."""

import threading
from functools import cache

import numpy as np

from metalloid.compat import metal as Metal
from tests.compat.metal_programs import device, unwrap

SOURCE = """
kernel void twice(device const float* source, device float* result, uint i [[thread_position_in_grid]]) {
    result[i] = 2 * source[i];
}
kernel void fill(device float* result, constant float& value, constant uint& count,
                 uint i [[thread_position_in_grid]]) {
    if (i < count) result[i] = value;
}
struct Table { device float* result; };
kernel void reach(constant Table& table, uint i [[thread_position_in_grid]]) { table.result[i] = 1; }
kernel void paint(metal::texture2d<float, metal::access::write> image, uint2 at [[thread_position_in_grid]]) {
    if (at.x < image.get_width() && at.y < image.get_height()) image.write(1, at);
}"""
MANAGED, UNTRACKED = Metal.MTLResourceStorageModeManaged, Metal.MTLResourceHazardTrackingModeUntracked


@cache
def pipeline(name):
    library = unwrap(device.newLibraryWithSource_options_error_(SOURCE, None, None))
    return unwrap(device.newComputePipelineStateWithFunction_error_(library.newFunctionWithName_(name), None))


def buffer_of(value, options=0, count=64, dtype=np.float32):
    array = np.full(count, value, dtype)
    return device.newBufferWithBytes_length_options_(array, array.nbytes, options)


def view(buffer):
    return np.frombuffer(buffer.contents().as_buffer(buffer.length()), np.float32)


def begin(commands, name, *buffers, offset=0):
    encoder = commands.computeCommandEncoder()
    encoder.setComputePipelineState_(pipeline(name))
    for index, each in enumerate(buffers):
        encoder.setBuffer_offset_atIndex_(each, offset, index)
    return encoder


def end(encoder, groups=(2, 1, 1), group=(32, 1, 1)):
    encoder.dispatchThreadgroups_threadsPerThreadgroup_(groups, group)
    encoder.endEncoding()


def new_commands():
    return device.newCommandQueue().commandBuffer()


def finish(commands):
    commands.commit()
    commands.waitUntilCompleted()


def read_through_an_early_pointer():
    result, commands = buffer_of(0), new_commands()
    values = view(result)
    end(begin(commands, "twice", buffer_of(1), result))
    commands.commit()
    view(result)  # Taking a pointer is no access.
    commands.waitUntilCompleted()  # needed: host-race
    assert values.sum() == 128


def frames_in_the_slots_of_one_buffer():
    sources, results, queue = buffer_of(0, count=128), buffer_of(0, count=128), device.newCommandQueue()
    values, frames = view(sources), []
    for frame in range(4):
        for old in frames[-2:-1]:
            old.waitUntilCompleted()  # needed: host-race
        values[frame % 2 * 64 :][:64] = frame + 1
        frames.append(queue.commandBuffer())
        end(begin(frames[-1], "twice", sources, results, offset=frame % 2 * 256))
        frames[-1].commit()
    frames[-1].waitUntilCompleted()
    assert view(results).sum() == 64 * (6 + 8)


def refill_after_a_handler():
    source, result, commands, done = (
        buffer_of(1, count=4096),
        buffer_of(0, count=4096),
        new_commands(),
        threading.Event(),
    )
    end(begin(commands, "twice", source, result), (128, 1, 1))
    commands.addCompletedHandler_(lambda _: done.set())
    commands.commit()
    assert view(source)[0] == 1  # Both may read.
    done.wait()
    commands = new_commands()
    end(begin(commands, "twice", source, buffer_of(0)))
    commands.commit()
    assert commands.status() == Metal.MTLCommandBufferStatusCompleted  # needed: host-race
    view(source)[:] = 5


def results_by_an_event():
    result, commands, event = buffer_of(0), new_commands(), device.newSharedEvent()
    blit = commands.blitCommandEncoder()
    blit.copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(buffer_of(3), 0, result, 0, 256)
    blit.endEncoding()
    commands.encodeSignalEvent_value_(event, 1)
    commands.commit()
    event.waitUntilSignaledValue_timeoutMS_(1, 60_000)  # needed: host-race
    assert view(result).sum() == 192


def managed_both_ways():
    source, result, commands = buffer_of(0, MANAGED), buffer_of(0, MANAGED), new_commands()
    view(source)[:] = 1
    source.didModifyRange_((0, 128))  # needed: stale-copy
    source.didModifyRange_((128, 128))  # needed: stale-copy
    end(begin(commands, "twice", source, result))
    blit = commands.blitCommandEncoder()
    blit.synchronizeResource_(result)  # needed: stale-copy
    blit.endEncoding()
    finish(commands)
    assert view(result).sum() == 128


def untracked_with_a_fence():
    middle, commands, fence = buffer_of(0, UNTRACKED), new_commands(), device.newFence()
    first = begin(commands, "twice", buffer_of(1), middle)
    first.dispatchThreads_threadsPerThreadgroup_((64, 1, 1), (32, 1, 1))
    first.updateFence_(fence)  # needed: missing-fence
    first.endEncoding()
    second = begin(commands, "twice", middle, buffer_of(0))
    second.waitForFence_(fence)  # needed: missing-fence
    end(second)
    finish(commands)


def two_queues_with_an_event():
    middle, result, first, second, event = buffer_of(0), buffer_of(0), new_commands(), new_commands(), device.newEvent()
    end(begin(first, "twice", buffer_of(1), middle))
    first.encodeSignalEvent_value_(event, 1)
    first.commit()
    second.encodeWaitForEvent_value_(event, 1)  # needed: missing-fence
    end(begin(second, "twice", middle, result))
    finish(second)
    assert view(result).sum() == 256


def unretained_references():
    source, result, kept = buffer_of(1), buffer_of(0), []
    commands = device.newCommandQueue().commandBufferWithUnretainedReferences()
    end(begin(commands, "twice", source, result))
    kept.append(source)  # needed: released-resource
    commands.commit()
    del source
    commands.waitUntilCompleted()


def through_an_argument_buffer():
    result, commands = buffer_of(0), new_commands()
    encoder = begin(commands, "reach", buffer_of(result.gpuAddress(), count=1, dtype=np.uint64))
    usage = Metal.MTLResourceUsageRead
    usage |= Metal.MTLResourceUsageWrite  # needed: non-resident
    encoder.useResource_usage_(result, usage)  # needed: non-resident
    end(encoder)
    finish(commands)


def constants_and_a_grid():
    result, commands, value, count = buffer_of(0, count=100), new_commands(), np.float64([1.5]), 100
    value = value.astype(np.float32)  # needed: invalid-binding
    encoder = begin(commands, "fill", result)
    encoder.setBytes_length_atIndex_(value, value.nbytes, 1)
    encoder.setBytes_length_atIndex_(np.uint32([count]), 4, 2)
    count += 31  # needed: unwritten-output
    end(encoder, (count // 32, 1, 1))
    finish(commands)


def an_output_in_two_pieces():
    source, result = buffer_of(1, count=96), buffer_of(0, count=96)
    for offset, groups in (0, (2, 1, 1)), (256, (1, 1, 1)):
        end(begin(commands := new_commands(), "twice", source, result, offset=offset), groups, (32, 1, 1))
        finish(commands)


def a_texture():
    format, side = Metal.MTLPixelFormatR32Float, 20
    descriptor = Metal.MTLTextureDescriptor.texture2DDescriptorWithPixelFormat_width_height_mipmapped_(
        format, side, side, False
    )
    descriptor.setUsage_(Metal.MTLTextureUsageShaderWrite)
    image, commands = device.newTextureWithDescriptor_(descriptor), new_commands()
    encoder = begin(commands, "paint")
    encoder.setTexture_atIndex_(image, 0)  # needed: invalid-binding
    side += 7  # needed: unwritten-output
    end(encoder, (side // 8, side // 8, 1), (8, 8, 1))
    commands.commit()
    commands.waitUntilCompleted()  # needed: host-race
    image.getBytes_bytesPerRow_fromRegion_mipmapLevel_(bytearray(1600), 80, Metal.MTLRegionMake2D(0, 0, 20, 20), 0)
