// Many compute programs import it only for what it imports. Its views and loaders are not here.
@_exported import Metal
@_exported import QuartzCore
@_exported import simd
