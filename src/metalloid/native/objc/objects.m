// The making, counting and end of objects, and the functions that the compiler calls for properties.
#include <objc/NSObject.h>

#include "internal.h"

// The memory of so many dead objects is kept back, so that a message to one is an error and not a crash.
#define QUARANTINE 65536

extern struct class dead_class __asm__("OBJC_CLASS_$_MetalloidDead");

static void construct(struct class *cls, void *object) {
  if (cls->super) construct(cls->super, object);
  if (cls->state->construct) ((void (*)(void *, SEL))cls->state->construct)(object, NULL);
}

void *allocate_object(void *cls, size_t size) {
  struct header *header = calloc(1, sizeof *header + size);
  if (!header) fail("there is no memory for a %s", class_getName(cls));
  header->count = 1;
  *(void **)(header + 1) = cls;
  construct(cls, header + 1);
  return header + 1;
}

void dispose_object(void *object) {
  static struct header *_Atomic quarantine[QUARANTINE];
  static _Atomic size_t next;
  for (struct class *cls = class_of(object); cls; cls = cls->super)
    if (cls->state->destruct) ((void (*)(void *, SEL))cls->state->destruct)(object, NULL);
  drop_attachments(object);
  header_of(object)->former_class = class_of(object);
  *(struct class **)object = &dead_class;
  free(atomic_exchange(&quarantine[next++ % QUARANTINE], header_of(object)));
}

id objc_retain(id object) { return [object retain]; }
void objc_release(id object) { [object release]; }

void objc_storeStrong(id *place, id object) {
  id old = *place;
  *place = [object retain];
  [old release];
}

static pthread_mutex_t properties = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

id objc_getProperty(id self, SEL selector, ptrdiff_t offset, BOOL is_atomic) {
  id *place = (id *)((char *)self + offset);
  if (!is_atomic) return *place;
  pthread_mutex_lock(&properties);
  id value = [*place retain];
  pthread_mutex_unlock(&properties);
  return [value autorelease];
}

static void set_property(id self, ptrdiff_t offset, id owned, bool is_atomic) {
  id *place = (id *)((char *)self + offset);
  if (is_atomic) pthread_mutex_lock(&properties);
  id old = *place;
  *place = owned;
  if (is_atomic) pthread_mutex_unlock(&properties);
  [old release];
}

#define SETTER(name, own, is_atomic) \
  void objc_setProperty_##name(id self, SEL selector, id value, ptrdiff_t offset) { \
    set_property(self, offset, [value own], is_atomic); \
  }
SETTER(atomic, retain, true)
SETTER(nonatomic, retain, false)
SETTER(atomic_copy, copy, true)
SETTER(nonatomic_copy, copy, false)

void objc_copyStruct(void *to, const void *from, ptrdiff_t size, BOOL is_atomic, BOOL has_strong) {
  pthread_mutex_lock(&properties);
  memmove(to, from, size);
  pthread_mutex_unlock(&properties);
}

void objc_copyCppObjectAtomic(void *to, const void *from, void (*assign)(void *, const void *)) {
  pthread_mutex_lock(&properties);
  assign(to, from);
  pthread_mutex_unlock(&properties);
}
