// What every Swift file on a Mac gets with Foundation, and what Linux lacks. Each file imports it without saying so.
import Glibc
@_exported import MachTime

/// What has been autoreleased on one thread. Objects end with their pool.
private final class Pools {
    var objects: [ObjectIdentifier: AnyObject] = [:]
    var depth = 0
    var order: [ObjectIdentifier] = []

    static let key: pthread_key_t = {
        var key = pthread_key_t()
        pthread_key_create(&key) { Unmanaged<Pools>.fromOpaque($0!).release() }
        return key
    }()

    static var current: Pools {
        if let known = pthread_getspecific(key) { return Unmanaged<Pools>.fromOpaque(known).takeUnretainedValue() }
        let pools = Pools()
        pthread_setspecific(key, Unmanaged.passRetained(pools).toOpaque())
        return pools
    }
}

@_disfavoredOverload
public func autoreleasepool<Result>(invoking body: () throws -> Result) rethrows -> Result {
    let pools = Pools.current, outer = pools.objects
    (pools.objects, pools.depth) = ([:], pools.depth + 1)
    defer { (pools.objects, pools.depth) = (outer, pools.depth - 1) }
    return try body()
}

/// On a Mac, the threads of queues and tasks end a pool after each job. Here they keep only their latest objects.
public func _autorelease(_ object: AnyObject, isOnMainThread: @autoclosure () -> Bool) {
    let pools = Pools.current, mostWithoutPool = 64
    guard pools.objects.updateValue(object, forKey: ObjectIdentifier(object)) == nil, pools.depth == 0 else { return }
    if isOnMainThread() { return }
    pools.order.append(ObjectIdentifier(object))
    if pools.order.count > mostWithoutPool { pools.objects[pools.order.removeFirst()] = nil }
}

public var vm_page_size: UInt { UInt(getpagesize()) }

public typealias CFTimeInterval = Double
public typealias CFAbsoluteTime = Double

@_disfavoredOverload
public func CFAbsoluteTimeGetCurrent() -> CFAbsoluteTime {
    let secondsUntil2001 = 978_307_200.0
    return Double(clock_gettime_nsec_np(CLOCK_REALTIME)) / 1e9 - secondsUntil2001
}
