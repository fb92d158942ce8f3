// Xcode builds a target's .metal files into its default library. SwiftPM does not, so they are found as the program runs.
import CMetalloid

extension Bundle {
    /// SwiftPM declares its own only for a target that lists resources. For Xcode, .metal files are enough.
    @_disfavoredOverload public static var module: Bundle { .main }
}

private func holdsMetal(_ folder: URL) -> Bool {
    FileManager.default.enumerator(atPath: folder.path)?.contains { ($0 as! String).hasSuffix(".metal") } ?? false
}

/// The folder of the file's target, or failing that of all the package's sources.
private func sources(around file: StaticString) -> URL? {
    var below = [URL(fileURLWithPath: file.description).deletingLastPathComponent()]
    while !FileManager.default.fileExists(atPath: below[0].appendingPathComponent("Package.swift").path) {
        if below[0].pathComponents.count <= 1 { return nil }
        below.insert(below[0].deletingLastPathComponent(), at: 0)
    }
    return (below.dropFirst().prefix(2).reversed() + [below[0].appendingPathComponent("Sources")]).first(where: holdsMetal)
}

extension MTLDevice {
    public func makeDefaultLibrary(_file: StaticString = #filePath) -> (any MTLLibrary)? {
        do {
            return try builtInLibrary() ?? sources(around: _file).map(library)
        } catch {
            FileHandle.standardError.write(Data("\(error.localizedDescription)\n".utf8))
            return nil
        }
    }

    public func makeDefaultLibrary(bundle: Bundle, _file: StaticString = #filePath) throws -> any MTLLibrary {
        let folder = bundle.resourceURL ?? bundle.bundleURL
        let hasLibrary = FileManager.default.fileExists(atPath: folder.appendingPathComponent("default.metallib").path)
        if hasLibrary || ["resources", "bundle"].contains(bundle.bundleURL.pathExtension) && holdsMetal(folder) {
            return try library(in: folder)
        }
        if let found = try builtInLibrary() ?? sources(around: _file).map(library) { return found }
        let text = "no default library was found: give the .metal files to metalloid swiftc, or put them in the target"
        throw MTLLibraryError(.fileNotFound, userInfo: [NSLocalizedDescriptionKey: text])
    }

    private func builtInLibrary() -> (any MTLLibrary)? {
        let result = send(_handle, sel_newDefaultLibrary, []).0
        defer { release(result) }
        return object(result) as? any MTLLibrary
    }

    private func library(in folder: URL) throws -> any MTLLibrary {
        let pool = metalloid_push_pool(), error = scratch(words: 1)
        defer { metalloid_pop_pool(pool) }
        let result = send(_handle, sel_newDefaultLibraryWithBundle_error_, [native(folder.path), address(of: error)]).0
        defer { release(result) }
        try check(error[0])
        return object(result) as! any MTLLibrary
    }
}
