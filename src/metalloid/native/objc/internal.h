// Apple's Objective-C ABI, as Clang lays it out, and what the runtime's files share.
#pragma once

#include <objc/message.h>
#include <stdatomic.h>

#define HIDDEN __attribute__((visibility("hidden")))
#define CACHE_SLOTS 256

struct method {
  SEL name;
  const char *types;
  IMP code;
};

struct method_list {
  uint32_t entry_size, count;
  struct method at[];
};

struct protocol {
  Class isa;
  const char *name;
  struct protocol_list *adopted;
};

struct protocol_list {
  size_t count;
  struct protocol *at[];
};

struct ivar_list {
  uint32_t entry_size, count;
  struct {
    uint32_t *offset;
    const char *name, *type;
    uint32_t alignment_log2, size;
  } at[];
};

struct class_data {
  uint32_t flags, start, size;
  const void *layout;
  const char *name;
  struct method_list *methods;
  struct protocol_list *protocols;
  struct ivar_list *ivars;
};
enum { IS_METACLASS = 1, HAS_STRUCTORS = 4 };

// Methods and protocols of a class or of one of its categories.
struct extension {
  struct extension *next;
  struct method_list *methods;
  struct protocol_list *protocols;
};

struct class_state {
  struct extension *_Atomic extensions;  // The latest first, and the class's own last.
  _Atomic enum { LOADED, INITIALISING, INITIALISED } stage;
  IMP construct, destruct;  // For the instance variables that this class adds.
};

struct class {
  struct class *isa, *super;
  struct method *_Atomic *cache;  // Indexed by bits of the selector. See send.S.
  struct class_state *state;
  struct class_data *data;
};

// It lies before every object that is counted.
struct header {
  _Atomic long count;
  union {
    struct attachments *attachments;
    struct class *former_class;  // Once the object is dead.
  };
};

static inline struct class *class_of(const void *object) { return *(struct class *const *)object; }
static inline struct header *header_of(const void *object) { return (struct header *)object - 1; }
#define SEND(type, object, selector) ((type (*)(const void *, SEL))objc_msgSend)(object, selector)

HIDDEN struct method *find_method(struct class *cls, SEL selector);
HIDDEN bool is_subclass(struct class *cls, struct class *base);
HIDDEN void *allocate_object(void *cls, size_t size);
HIDDEN void dispose_object(void *object);
HIDDEN void drop_attachments(void *object);

// Ends the program for a fault of its own, and says where in its code that was.
HIDDEN __attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

#if !__has_feature(objc_arc)
id objc_retain(id object);
void objc_release(id object);
id objc_autorelease(id object);
#endif
void *objc_autoreleasePoolPush(void);
void objc_autoreleasePoolPop(void *pool);
HIDDEN int enter_monitor(const void *address), exit_monitor(const void *address);
