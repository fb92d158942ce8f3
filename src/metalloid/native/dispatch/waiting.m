// Semaphores, groups and dispatch_once.
#include <Foundation/Foundation.h>

#include "internal.h"

#define TIMED_OUT 49

@interface DispatchCounter : NSObject <OS_dispatch_semaphore, OS_dispatch_group> {
 @public
  pthread_mutex_t lock;
  pthread_cond_t changed;
  intptr_t value, waiters;
  NSMutableArray<dispatch_block_t> *notices;  // Of a group.
}
@end
@implementation DispatchCounter
@end

dispatch_semaphore_t dispatch_semaphore_create(intptr_t value) {
  DispatchCounter *counter = [DispatchCounter new];
  counter->value = value;
  return value < 0 ? nil : counter;
}

intptr_t dispatch_semaphore_signal(dispatch_semaphore_t semaphore) {
  __attribute__((objc_precise_lifetime)) DispatchCounter *counter = (id)semaphore;
  pthread_mutex_lock(&counter->lock);
  bool wakes = counter->waiters > counter->value++;
  pthread_cond_signal(&counter->changed);
  pthread_mutex_unlock(&counter->lock);
  return wakes;
}

intptr_t dispatch_semaphore_wait(dispatch_semaphore_t semaphore, dispatch_time_t timeout) {
  DispatchCounter *counter = (id)semaphore;
  pthread_mutex_lock(&counter->lock);
  for (counter->waiters++; !counter->value && wait_until(&counter->changed, &counter->lock, timeout);) {}
  bool takes = counter->value;
  counter->waiters--, counter->value -= takes;
  pthread_mutex_unlock(&counter->lock);
  return takes ? 0 : TIMED_OUT;
}

dispatch_group_t dispatch_group_create(void) { return [DispatchCounter new]; }

static void change_group(dispatch_group_t group, int change, dispatch_block_t notice) {
  __attribute__((objc_precise_lifetime)) DispatchCounter *counter = (id)group;
  NSArray<dispatch_block_t> *due;
  pthread_mutex_lock(&counter->lock);
  if (notice) [counter->notices = counter->notices ?: [NSMutableArray new] addObject:notice];
  if ((counter->value += change) < 0) fail("dispatch_group_leave is called more often than dispatch_group_enter");
  if (!counter->value) {
    due = counter->notices, counter->notices = nil;
    pthread_cond_broadcast(&counter->changed);
  }
  pthread_mutex_unlock(&counter->lock);
  for (dispatch_block_t each in due) each();
}

void dispatch_group_enter(dispatch_group_t group) { change_group(group, +1, nil); }
void dispatch_group_leave(dispatch_group_t group) { change_group(group, -1, nil); }

void dispatch_group_notify(dispatch_group_t group, dispatch_queue_t queue, dispatch_block_t block) {
  change_group(group, 0, ^{ dispatch_async(queue, block); });
}

void dispatch_group_async(dispatch_group_t group, dispatch_queue_t queue, dispatch_block_t block) {
  dispatch_group_enter(group);
  dispatch_async(queue, ^{ block(), dispatch_group_leave(group); });
}

intptr_t dispatch_group_wait(dispatch_group_t group, dispatch_time_t timeout) {
  DispatchCounter *counter = (id)group;
  pthread_mutex_lock(&counter->lock);
  while (counter->value && wait_until(&counter->changed, &counter->lock, timeout)) {}
  bool is_busy = counter->value;
  pthread_mutex_unlock(&counter->lock);
  return is_busy ? TIMED_OUT : 0;
}

void dispatch_once(dispatch_once_t *token, dispatch_block_t block) {
  enum { BEGUN = 1, DONE = -1 };
  _Atomic intptr_t *state = (_Atomic intptr_t *)token;
  if (*state == DONE) return;
  enter_monitor(token);
  if (*state == BEGUN) fail("dispatch_once would wait for ever: its block calls it again");
  if (*state != DONE) *state = BEGUN, block(), *state = DONE;
  exit_monitor(token);
}

void dispatch_once_f(dispatch_once_t *token, void *context, dispatch_function_t function) {
  dispatch_once(token, ^{ function(context); });
}
