// Autorelease pools. A thread's pools are one stack of objects, and each pool is a height in it.
#include <objc/NSObject.h>

#include "internal.h"

// A caller under ARC claims a result within so many bytes of code after the call.
#define HANDOVER_REACH 24

static __thread struct {
  id *objects;
  size_t count, room;
  const char *returns_to;  // If the topmost object is a result on its way there.
} stack;
static pthread_key_t thread_end;

static void drain(void *unused) {
  objc_autoreleasePoolPop((void *)1);
  free(stack.objects);
  stack.objects = NULL, stack.room = 0;
}

__attribute__((constructor(101))) static void prepare(void) { pthread_key_create(&thread_end, drain); }

id objc_autorelease(id object) {
  if (!object) return nil;
  if (stack.count == stack.room) {
    stack.objects = realloc(stack.objects, (stack.room = 2 * stack.room + 64) * sizeof(id));
    pthread_setspecific(thread_end, &stack);
  }
  stack.returns_to = NULL;
  return stack.objects[stack.count++] = object;
}

void *objc_autoreleasePoolPush(void) {
  stack.returns_to = NULL;
  return (void *)(stack.count + 1);
}

void objc_autoreleasePoolPop(void *pool) {
  while (stack.count >= (size_t)pool) [stack.objects[--stack.count] release];
  stack.returns_to = NULL;
}

static id hand_over(id object, const char *returns_to) {
  if (objc_autorelease(object)) stack.returns_to = returns_to;
  return object;
}

// From ARC to ARC a result goes past the pool, as on a Mac, so that it dies with its last variable.
static bool take_over(id object, const char *caller) {
  bool is_handed = stack.returns_to && (size_t)(caller - stack.returns_to) <= HANDOVER_REACH &&
                   stack.objects[stack.count - 1] == object;
  stack.returns_to = NULL;
  stack.count -= is_handed;
  return is_handed;
}

#define CALLER __builtin_return_address(0)
id objc_autoreleaseReturnValue(id object) { return hand_over(object, CALLER); }
id objc_retainAutoreleaseReturnValue(id object) { return hand_over([object retain], CALLER); }
id objc_retainAutoreleasedReturnValue(id object) { return take_over(object, CALLER) ? object : [object retain]; }
id objc_retainAutorelease(id object) { return objc_autorelease([object retain]); }
