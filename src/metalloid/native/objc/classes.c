// Loads selectors, protocols, classes and categories, and answers questions about them.
#include "image.h"
#include "internal.h"
#include "names.h"

struct category {
  const char *name;
  struct class *extended;
  struct method_list *methods, *class_methods;
  struct protocol_list *protocols;
};

extern struct class protocol_class __asm__("OBJC_CLASS_$_Protocol");
extern struct class absent_class __asm__("OBJC_CLASS_$_MetalloidAbsent");
HIDDEN void add_default_libraries(struct section libraries);

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static names selectors, protocols, classes;

static struct named *look_up(names table, const char *name) {
  pthread_mutex_lock(&lock);
  struct named *entry = entry_for(table, name);
  pthread_mutex_unlock(&lock);
  return entry;
}

SEL sel_registerName(const char *name) { return (SEL)look_up(selectors, name)->name; }
const char *sel_getName(SEL selector) { return selector ? (const char *)selector : "<null selector>"; }

static struct method *in_list(struct method_list *methods, SEL selector) {
  for (uint32_t i = 0; methods && i < methods->count; i++)
    if (methods->at[i].name == selector) return &methods->at[i];
  return NULL;
}

static IMP own_code(struct method_list *methods, const char *name) {
  struct method *method = in_list(methods, sel_registerName(name));
  return method ? method->code : NULL;
}

struct method *find_method(struct class *cls, SEL selector) {
  for (struct method *method; cls; cls = cls->super)
    for (struct extension *each = cls->state->extensions; each; each = each->next)
      if ((method = in_list(each->methods, selector))) return method;
  return NULL;
}

static void extend(struct class *cls, struct method_list *methods, struct protocol_list *adopted) {
  for (uint32_t i = 0; methods && i < methods->count; i++)
    methods->at[i].name = sel_registerName((const char *)methods->at[i].name);
  struct extension *added = malloc(sizeof *added);
  *added = (struct extension){cls->state->extensions, methods, adopted};
  cls->state->extensions = added;
}

// The compiler saw only those variables of the superclass that its header declares.
static void move_ivars_past_superclass(struct class *cls) {
  struct class_data *data = cls->data;
  if (!cls->super || data->start >= cls->super->data->size) return;
  uint32_t shift = (cls->super->data->size - data->start + 15) & ~15u;
  for (uint32_t i = 0; data->ivars && i < data->ivars->count; i++)
    if (data->ivars->at[i].offset) *data->ivars->at[i].offset += shift;
  data->start += shift, data->size += shift;
}

static void prepare(struct class *cls) {
  cls->state = calloc(1, sizeof *cls->state);
  cls->cache = calloc(CACHE_SLOTS, sizeof *cls->cache);
  extend(cls, cls->data->methods, cls->data->protocols);
}

static void load_class(struct class *cls) {
  if (!cls || cls->state) return;
  load_class(cls->super);
  move_ivars_past_superclass(cls);
  prepare(cls), prepare(cls->isa);
  if (cls->data->flags & HAS_STRUCTORS) {
    cls->state->construct = own_code(cls->data->methods, ".cxx_construct");
    cls->state->destruct = own_code(cls->data->methods, ".cxx_destruct");
  }
  entry_for(classes, cls->data->name)->value = cls;
}

static void load_category(struct category *category) {
  load_class(category->extended);
  extend(category->extended, category->methods, category->protocols);
  extend(category->extended->isa, category->class_methods, category->protocols);
}

static void empty_caches(void) {
  for (size_t bucket = 0; bucket < NAME_BUCKETS; bucket++)
    for (struct named *entry = classes[bucket]; entry; entry = entry->next) {
      struct class *cls = entry->value;
      for (size_t i = 0; cls && i < CACHE_SLOTS; i++) cls->cache[i] = cls->isa->cache[i] = NULL;
    }
}

static void call_load(struct class *cls, struct method_list *methods) {
  void *pool = objc_autoreleasePoolPush();
  ((void (*)(struct class *, SEL))own_code(methods, "load"))(cls, sel_registerName("load"));
  objc_autoreleasePoolPop(pool);
}

#define EACH(type, item, section) \
  for (type **at = (type **)image->section.start, *item; at < (type **)image->section.stop && (item = *at); at++)

void metalloid_load_image(const struct image *image) {
  pthread_mutex_lock(&lock);
  EACH(char, name, objc_selrefs) *at = (char *)sel_registerName(name);
  EACH(struct protocol, each, objc_protolist) {
    each->isa = (Class)&protocol_class;
    entry_for(protocols, each->name)->value = each;
  }
  EACH(struct class, cls, objc_classlist) load_class(cls);
  EACH(struct category, category, objc_catlist) load_category(category);
  if (image->objc_catlist.start != image->objc_catlist.stop) empty_caches();
  add_default_libraries(image->metalloid_libraries);
  pthread_mutex_unlock(&lock);
  EACH(struct class, cls, objc_nlclslist) call_load(cls, cls->isa->data->methods);
  EACH(struct category, category, objc_nlcatlist) call_load(category->extended, category->class_methods);
}

Class objc_getClass(const char *name) { return look_up(classes, name)->value; }

static bool uses_metal_cpp;
bool metalloid_uses_metal_cpp(void) { return uses_metal_cpp; }

// metal-cpp looks up every class that it knows as it starts. A message to nil would do nothing, silently, so it
// gets a class that says its name and fails.
Class objc_lookUpClass(const char *name) {
  Class found = objc_getClass(name);
  if (found || (strncmp(name, "MTL", 3) && strncmp(name, "NS", 2) && strncmp(name, "CA", 2))) return found;
  uses_metal_cpp = true;
  struct absent {
    struct class cls;
    struct class_data data;
  } *absent = malloc(sizeof *absent);
  *absent = (struct absent){absent_class, {.name = look_up(classes, name)->name}};
  absent->cls.data = &absent->data;
  return (Class)absent;
}

Protocol *objc_getProtocol(const char *name) { return look_up(protocols, name)->value; }
const char *protocol_getName(Protocol *protocol) { return ((struct protocol *)protocol)->name; }
Class object_getClass(id object) { return object ? object->isa : Nil; }
const char *object_getClassName(id object) { return class_getName(object_getClass(object)); }
const char *class_getName(Class cls) { return cls ? ((struct class *)cls)->data->name : "nil"; }
Class class_getSuperclass(Class cls) { return cls ? (Class)((struct class *)cls)->super : Nil; }
size_t class_getInstanceSize(Class cls) { return cls ? ((struct class *)cls)->data->size : 0; }
BOOL class_respondsToSelector(Class cls, SEL selector) { return find_method((struct class *)cls, selector) != NULL; }

IMP class_getMethodImplementation(Class cls, SEL selector) {
  struct method *method = find_method((struct class *)cls, selector);
  return method ? method->code : objc_msgSend;
}

bool is_subclass(struct class *cls, struct class *base) {
  while (cls && cls != base) cls = cls->super;
  return cls;
}

// Each image has its own copy of a protocol, so they are compared by name.
static bool adopts(struct protocol_list *adopted, const char *name) {
  for (size_t i = 0; adopted && i < adopted->count; i++)
    if (!strcmp(adopted->at[i]->name, name) || adopts(adopted->at[i]->adopted, name)) return true;
  return false;
}

BOOL class_conformsToProtocol(Class cls, Protocol *protocol) {
  if (!cls || !protocol) return NO;
  for (struct extension *each = ((struct class *)cls)->state->extensions; each; each = each->next)
    if (adopts(each->protocols, protocol_getName(protocol))) return YES;
  return NO;
}
