// Writes one dispatch as a .mtldispatch file, for `metalloid run|check|profile|debug`. Copy this file into your app.
//
// Make the calls that you make on the encoder. Call `write` before you commit, once earlier work has completed.

import Foundation
import Metal

public final class DispatchCapture {
    public struct Unreadable: Error { public let description = "blit a private resource to a shared one first" }

    /// By name or index.
    public var constants: [String: Any] = [:]
    /// Such as `["defines": ["TILE": 16], "fast_math": false]`.
    public var options: [String: Any] = [:]

    private let library: Data, kernel: String
    private var buffers: [Int: (buffer: MTLBuffer, offset: Int)] = [:], bytes: [Int: Data] = [:]
    private var textures: [Int: (texture: MTLTexture, format: String, texelBytes: Int)] = [:]
    private var lengths: [String: Int] = [:]

    /// `library` is Metal source that includes no file of yours, or what `metalloid compile` has saved.
    public init(library: Data, kernel: String) { (self.library, self.kernel) = (library, kernel) }

    public func setBuffer(_ buffer: MTLBuffer, offset: Int, index: Int) {
        (buffers[index], bytes[index]) = ((buffer, offset), nil)
    }

    public func setBytes(_ start: UnsafeRawPointer, length: Int, index: Int) {
        (buffers[index], bytes[index]) = (nil, Data(bytes: start, count: length))
    }

    /// The first level of a 2D texture. `format` is a name such as "bgra8Unorm".
    public func setTexture(_ texture: MTLTexture, format: String, texelBytes: Int, index: Int) {
        textures[index] = (texture, format, texelBytes)
    }

    public func setThreadgroupMemoryLength(_ length: Int, index: Int) { lengths["\(index)"] = length }

    /// `grid` counts threads.
    public func write(to file: URL, grid: MTLSize, threadgroup: MTLSize) throws {
        var data = library, memory: [[String: Any]] = [], blocks: [ObjectIdentifier: Int] = [:]
        var bound: [String: Any] = [:], images: [String: Any] = [:]
        func block(_ content: Data) -> Int {
            memory.append(["data": [data.count, content.count]])
            data.append(content)
            return memory.count - 1
        }
        for (index, (buffer, offset)) in buffers {
            if buffer.storageMode == .private { throw Unreadable() }
            let number = blocks[ObjectIdentifier(buffer)] ?? block(Data(bytes: buffer.contents(), count: buffer.length))
            blocks[ObjectIdentifier(buffer)] = number
            bound["\(index)"] = ["memory": number, "offset": offset]
        }
        for (index, content) in bytes { bound["\(index)"] = ["memory": block(content)] }
        for (index, (texture, format, texelBytes)) in textures {
            if texture.storageMode == .private { throw Unreadable() }
            let (width, height) = (texture.width, texture.height)
            var texels = [UInt8](repeating: 0, count: width * height * texelBytes)
            let region = MTLRegionMake2D(0, 0, width, height)
            texture.getBytes(&texels, bytesPerRow: width * texelBytes, from: region, mipmapLevel: 0)
            let number = block(Data(texels)), levels = [[height, width, texelBytes]]
            images["\(index)"] = ["memory": number, "format": format, "dtype": "uint8", "levels": levels] as [String: Any]
        }
        let manifest = try JSONSerialization.data(withJSONObject: [
            "kernel": kernel, "library": [0, library.count], "options": options, "constants": constants,
            "grid": [grid.width, grid.height, grid.depth],
            "threadgroup": [threadgroup.width, threadgroup.height, threadgroup.depth],
            "memory": memory, "buffers": bound, "textures": images, "threadgroup_memory": lengths,
        ] as [String: Any])

        func number(_ value: Int, _ size: Int) -> Data { withUnsafeBytes(of: value.littleEndian) { Data($0.prefix(size)) } }
        var whole = Data([0x89] + Array("MTLDSP\n".utf8)), low = 1, high = 0
        for part in [number(1, 4), number(manifest.count, 4), number(data.count, 8), manifest, data] { whole.append(part) }
        for byte in whole {
            low = (low + Int(byte)) % 65521
            high = (high + low) % 65521
        }
        try (whole + number(high << 16 | low, 4)).write(to: file, options: .atomic)
    }
}
