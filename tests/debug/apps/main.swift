import Foundation
import Metal

let device = MTLCreateSystemDefaultDevice()!
let values: [Float] = [0, 1, 2, 3, 4, 5, 6, 7], texels: [UInt8] = [0, 0, 0, 0, 0, 0, 255, 0]
var gain: Float = 2
let buffer = device.makeBuffer(bytes: values, length: 32, options: .storageModeShared)!
let shape = MTLTextureDescriptor.texture2DDescriptor(pixelFormat: .bgra8Unorm, width: 2, height: 1, mipmapped: false)
let image = device.makeTexture(descriptor: shape)!
image.replace(region: MTLRegionMake2D(0, 0, 2, 1), mipmapLevel: 0, withBytes: texels, bytesPerRow: 8)

let source = try Data(contentsOf: URL(fileURLWithPath: CommandLine.arguments[1]))
let capture = DispatchCapture(library: source, kernel: "shade")
capture.constants = ["extra": 100]
capture.options = ["defines": ["FACTOR": 3], "fast_math": false]
capture.setBuffer(buffer, offset: 0, index: 0)
capture.setBuffer(buffer, offset: 16, index: 1)
capture.setBytes(&gain, length: 4, index: 2)
capture.setThreadgroupMemoryLength(16, index: 0)
capture.setTexture(image, format: "bgra8Unorm", texelBytes: 4, index: 0)
let size = MTLSize(width: 4, height: 1, depth: 1)
try capture.write(to: URL(fileURLWithPath: CommandLine.arguments[2]), grid: size, threadgroup: size)
