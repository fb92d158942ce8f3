#pragma once

#include <Foundation/NSObject.h>

typedef NSString *NSRunLoopMode;
FOUNDATION_EXPORT NSRunLoopMode const NSDefaultRunLoopMode;

@interface NSThread : NSObject
@property(class, readonly) BOOL isMainThread;
+ (void)sleepForTimeInterval:(NSTimeInterval)seconds;
+ (void)detachNewThreadWithBlock:(void (^)(void))block;
@end

// It has no sources or timers. On the main thread it runs the blocks of the main queue.
@interface NSRunLoop : NSObject
@property(class, readonly) NSRunLoop *currentRunLoop, *mainRunLoop;
- (void)run;
- (void)runUntilDate:(NSDate *)limit;
- (BOOL)runMode:(NSRunLoopMode)mode beforeDate:(NSDate *)limit;
@end
