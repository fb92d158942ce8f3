// What happens to a message whose method is not in the cache.
#include <Foundation/Foundation.h>

#include "internal.h"

struct method *_objc_empty_cache[CACHE_SLOTS];

// The class of an object that has been released. It has no methods.
__attribute__((objc_root_class))
@interface MetalloidDead
@end
@implementation MetalloidDead
@end

// What `objc_lookUpClass` gives for a class of Apple's that we lack.
__attribute__((objc_root_class))
@interface MetalloidAbsent
@end
@implementation MetalloidAbsent
@end

extern struct class dead_class __asm__("OBJC_CLASS_$_MetalloidDead");
extern struct class absent_metaclass __asm__("OBJC_METACLASS_$_MetalloidAbsent");

static void initialise(struct class *cls) {
  if (!cls || cls->state->stage == INITIALISED) return;
  initialise(cls->super);
  enter_monitor(cls->isa);
  if (cls->state->stage == LOADED) {
    cls->state->stage = INITIALISING;
    struct method *method = find_method(cls->isa, @selector(initialize));
    if (method) ((void (*)(struct class *, SEL))method->code)(cls, method->name);
    cls->state->stage = INITIALISED;
  }
  exit_monitor(cls->isa);
}

static void ignore(void) {}

// On a Mac, numbers and short strings are not objects on the heap, and programs get away with releasing them twice.
static bool is_harmless(SEL selector, struct class *former) {
  return selector == @selector(release) && (former == (void *)NSString.class || former == (void *)NSNumber.class);
}

HIDDEN IMP find_code(id *receiver, SEL selector, struct class *cls) {
  if (!*receiver) return objc_msgSend;  // [super ...] after self has become nil.
  if (cls == &dead_class && is_harmless(selector, header_of(*receiver)->former_class)) return ignore;
  if (cls == &dead_class)
    fail("%s is sent to a %s that has been released", sel_getName(selector),
         header_of(*receiver)->former_class->data->name);
  if (cls == &absent_metaclass) fail("the class %s is not supported", class_getName((Class)*receiver));
  if (!selector) fail("a message to a %s has no selector", cls->data->name);

  struct class *named =
      class_of(*receiver)->data->flags & IS_METACLASS ? (struct class *)*receiver : class_of(*receiver);
  initialise(named);
  struct method *method = find_method(cls, selector);
  if (method) {
    if (named->state->stage == INITIALISED) cls->cache[(uintptr_t)sel_getName(selector) / 16 % CACHE_SLOTS] = method;
    return method->code;
  }
  if (!find_method(cls, @selector(forwardingTargetForSelector:)))
    fail("%s does not recognise the selector %s", cls->data->name, sel_getName(selector));
  id target = [*receiver forwardingTargetForSelector:selector];
  if (!target || target == *receiver) [*receiver doesNotRecognizeSelector:selector];
  *receiver = target;
  return find_code(receiver, selector, class_of(target));
}
