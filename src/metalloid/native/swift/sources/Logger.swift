// The Logger of Apple's `os`. Its messages go to standard error.
import Foundation

public struct OSLogPrivacy: Sendable {
    public static let auto = Self(), `public` = Self(), `private` = Self(), sensitive = Self()
}

public struct OSLogFloatFormatting: Sendable {
    let precision: Int
    public static let fixed = Self(precision: 6)
    public static func fixed(precision: Int) -> Self { Self(precision: precision) }
}

public struct OSLogMessage: ExpressibleByStringInterpolation {
    public struct StringInterpolation: StringInterpolationProtocol {
        var text = ""
        public init(literalCapacity: Int, interpolationCount: Int) {}
        public mutating func appendLiteral(_ literal: String) { text += literal }
        public mutating func appendInterpolation<T>(_ value: T, privacy: OSLogPrivacy = .auto) { text += "\(value)" }
        public mutating func appendInterpolation(
            _ value: some BinaryFloatingPoint, format: OSLogFloatFormatting, privacy: OSLogPrivacy = .auto
        ) {
            text += String(format: "%.\(format.precision)f", Double(value))
        }
    }

    let text: String
    public init(stringLiteral text: String) { self.text = text }
    public init(stringInterpolation: StringInterpolation) { text = stringInterpolation.text }
}

public struct Logger: Sendable {
    private let origin: String
    public init() { origin = "" }
    public init(subsystem: String, category: String) { origin = "[\(subsystem):\(category)] " }

    public func log(_ message: OSLogMessage) { write("", message) }
    public func notice(_ message: OSLogMessage) { write("", message) }
    public func trace(_ message: OSLogMessage) { write("debug: ", message) }
    public func debug(_ message: OSLogMessage) { write("debug: ", message) }
    public func info(_ message: OSLogMessage) { write("info: ", message) }
    public func warning(_ message: OSLogMessage) { write("error: ", message) }
    public func error(_ message: OSLogMessage) { write("error: ", message) }
    public func critical(_ message: OSLogMessage) { write("fault: ", message) }
    public func fault(_ message: OSLogMessage) { write("fault: ", message) }

    private func write(_ level: String, _ message: OSLogMessage) {
        FileHandle.standardError.write(Data("\(origin)\(level)\(message.text)\n".utf8))
    }
}
