import Metal

public func sum(of values: [Float]) throws -> Float {
    precondition(values.count == 64)
    let device = MTLCreateSystemDefaultDevice()!
    let library = try device.makeDefaultLibrary(bundle: .module)
    let pipeline = try device.makeComputePipelineState(function: library.makeFunction(name: "sum")!)
    let total = device.makeBuffer(length: 4)!

    let commands = device.makeCommandQueue()!.makeCommandBuffer()!
    let encoder = commands.makeComputeCommandEncoder()!
    encoder.setComputePipelineState(pipeline)
    encoder.setBytes(values, length: 4 * values.count, index: 0)
    encoder.setBuffer(total, offset: 0, index: 1)
    encoder.dispatchThreads(MTLSizeMake(64, 1, 1), threadsPerThreadgroup: MTLSizeMake(64, 1, 1))
    encoder.endEncoding()
    commands.commit()
    commands.waitUntilCompleted()
    return total.contents().load(as: Float.self)
}
