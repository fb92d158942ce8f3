// Locks, threads and the run loop.
#include <sys/syscall.h>

#include "../dispatch/internal.h"
#include "internal.h"

NSRunLoopMode const NSDefaultRunLoopMode = @"kCFRunLoopDefaultMode";

static dispatch_time_t time_after(NSTimeInterval seconds) {
  return seconds > 1e9 ? DISPATCH_TIME_FOREVER : dispatch_time(DISPATCH_TIME_NOW, fmax(seconds, 0) * NSEC_PER_SEC);
}

@interface NSLock () {
 @protected
  pthread_mutex_t _mutex;
}
@end

@implementation NSLock
- (void)lock { pthread_mutex_lock(&_mutex); }
- (void)unlock { pthread_mutex_unlock(&_mutex); }
- (BOOL)tryLock { return !pthread_mutex_trylock(&_mutex); }
@end

@implementation NSRecursiveLock
- (instancetype)init { return _mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, self; }
@end

@implementation NSCondition {
  pthread_cond_t _condition;
}
- (void)wait { pthread_cond_wait(&_condition, &_mutex); }
- (void)signal { pthread_cond_signal(&_condition); }
- (void)broadcast { pthread_cond_broadcast(&_condition); }
- (BOOL)waitUntilDate:(NSDate *)limit {
  return wait_until(&_condition, &_mutex, time_after(limit.timeIntervalSinceNow)) && limit.timeIntervalSinceNow > 0;
}
@end

static void *run_block(void *block) {
  @autoreleasepool {
    ((dispatch_block_t)CFBridgingRelease(block))();
  }
  return NULL;
}

@implementation NSThread
+ (BOOL)isMainThread { return syscall(SYS_gettid) == getpid(); }
+ (void)sleepForTimeInterval:(NSTimeInterval)seconds {
  dispatch_semaphore_wait(dispatch_semaphore_create(0), time_after(seconds));
}
+ (void)detachNewThreadWithBlock:(void (^)(void))block {
  pthread_t thread;
  if (pthread_create(&thread, NULL, run_block, (void *)CFBridgingRetain([block copy]))) fail("cannot start a thread");
  pthread_detach(thread);
}
@end

@implementation NSRunLoop
+ (NSRunLoop *)currentRunLoop { return [self new]; }
+ (NSRunLoop *)mainRunLoop { return [self new]; }
- (void)run { [self runUntilDate:NSDate.distantFuture]; }
- (void)runUntilDate:(NSDate *)limit {
  if (NSThread.isMainThread) serve_main_queue(time_after(limit.timeIntervalSinceNow), false);
}
- (BOOL)runMode:(NSRunLoopMode)mode beforeDate:(NSDate *)limit {
  if (NSThread.isMainThread) serve_main_queue(time_after(limit.timeIntervalSinceNow), true);
  return NSThread.isMainThread;
}
@end

@implementation NSOperationQueue {
  NSMutableArray<dispatch_block_t> *_waiting;
  NSInteger _running;
  dispatch_group_t _group;
}
- (instancetype)init {
  _waiting = [NSMutableArray new], _group = dispatch_group_create(), _maxConcurrentOperationCount = -1;
  return self;
}

- (dispatch_block_t)next {
  @synchronized(self) {
    dispatch_block_t block = _waiting.firstObject;
    block ? [_waiting removeObjectAtIndex:0] : (void)_running--;
    return block;
  }
}

- (void)addOperationWithBlock:(void (^)(void))block {
  @synchronized(self) {
    [_waiting addObject:block];
    if (_maxConcurrentOperationCount > 0 && _running >= _maxConcurrentOperationCount) return;
    _running++;
  }
  dispatch_group_async(_group, dispatch_get_global_queue(0, 0), ^{
    for (dispatch_block_t each; (each = [self next]);) @autoreleasepool {
      each();
    }
  });
}

- (void)waitUntilAllOperationsAreFinished { dispatch_group_wait(_group, DISPATCH_TIME_FOREVER); }
@end
