// Makes the slip that its argument names.
import Metal

let source = """
    kernel void stage(device float* x, threadgroup float* tile, uint i [[thread_position_in_grid]]) {
        tile[i] = x[i] + \(1 + 1);
        x[i] = tile[i];
    }
    """
let slip = CommandLine.arguments[1], frames = 0..<3
let device = MTLCreateSystemDefaultDevice()!, queue = device.makeCommandQueue()!
let library = try device.makeLibrary(source: source, options: nil)
let pipeline = try device.makeComputePipelineState(function: library.makeFunction(name: "stage")!)

func encode(_ frame: Int, into commands: MTLCommandBuffer) {
    let encoder = commands.makeComputeCommandEncoder()!, x = device.makeBuffer(length: 16)!
    x.label = "frame"
    encoder.setComputePipelineState(pipeline)
    encoder.setBuffer(x, offset: 0, index: 0)
    if slip == "misuse" { encoder.setBuffer(x, offset: 99, index: 0) }
    if slip != "short" { encoder.setThreadgroupMemoryLength(32, index: 0) }
    encoder.dispatchThreads(MTLSizeMake(slip == "short" ? 5 : 4, 1, 1), threadsPerThreadgroup: MTLSizeMake(8, 1, 1))
    encoder.endEncoding()
}

if slip == "dump" {
    let points = device.makeBuffer(bytes: [Float](repeating: 1, count: 12), length: 48)!, drop: Float = 0.5
    let folder = URL(fileURLWithPath: ".")
    // the cookbook's dump
    let motion = Motion(scale: 1, shift: .zero, turn: simd_float2x2(diagonal: [2, 3]))
    let turned = motion.turn * SIMD2(1, 0)
    print(MemoryLayout<Motion>.size, [turned.x, turned.y])
} else if slip == "leak" {
    // no pool
} else {
    // the cookbook's loop
}
