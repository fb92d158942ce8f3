// The one function of QuartzCore that compute programs use.
@_exported import Metal

public func CACurrentMediaTime() -> CFTimeInterval { Double(mach_absolute_time()) / 1e9 }
