// The pool of threads on which queues run their blocks, and time.
#include <Foundation/Foundation.h>
#include <mach/mach_time.h>

#include "internal.h"

#define MOST_THREADS 64

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static NSMutableArray<dispatch_block_t> *waiting;
static size_t threads, idle;

static void *work(void *unused) {
  for (pthread_mutex_lock(&lock);; pthread_mutex_lock(&lock)) @autoreleasepool {
    for (idle++; !waiting.count;) pthread_cond_wait(&has_work, &lock);
    idle--;
    dispatch_block_t block = waiting[0];
    [waiting removeObjectAtIndex:0];
    pthread_mutex_unlock(&lock);
    block();
  }
}

// Any block may wait for a later one, so each that finds no idle thread gets a new one.
void submit(dispatch_block_t block) {
  pthread_t thread;
  pthread_mutex_lock(&lock);
  [waiting = waiting ?: [NSMutableArray new] addObject:block];
  if (waiting.count > idle && threads < MOST_THREADS && !pthread_create(&thread, NULL, work, NULL)) threads++;
  pthread_cond_signal(&has_work);
  pthread_mutex_unlock(&lock);
}

dispatch_time_t dispatch_time(dispatch_time_t when, int64_t nanoseconds) {
  if (when == DISPATCH_TIME_FOREVER) return when;
  __int128 sum = (__int128)(when ?: mach_absolute_time()) + nanoseconds;
  return sum < 1 ? 1 : sum > INT64_MAX ? DISPATCH_TIME_FOREVER : sum;
}

bool wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, dispatch_time_t deadline) {
  if (deadline == DISPATCH_TIME_FOREVER) return pthread_cond_wait(condition, mutex), true;
  // The condition goes by the calendar's clock, and a deadline by one that never jumps.
  uint64_t now = mach_absolute_time(), end = clock_gettime_nsec_np(CLOCK_REALTIME) + (deadline - now);
  if (now >= deadline) return false;
  pthread_cond_timedwait(condition, mutex, &(struct timespec){end / NSEC_PER_SEC, end % NSEC_PER_SEC});
  return true;
}

void dispatch_after(dispatch_time_t when, dispatch_queue_t queue, dispatch_block_t block) {
  [NSThread detachNewThreadWithBlock:^{
    dispatch_semaphore_wait(dispatch_semaphore_create(0), when);
    dispatch_async(queue, block);
  }];
}
