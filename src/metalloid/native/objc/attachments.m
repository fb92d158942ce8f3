// What few objects have: weak references to them, and associated objects.
#include <objc/NSObject.h>

#include "internal.h"

struct attachments {
  struct attachments *next;
  id *weak_reference;  // Or else:
  const void *key;
  id value;
  bool owns_value;
};

@interface NSObject (Counting)
- (struct header *)metalloid_header;  // NULL for an object that never dies.
@end

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct attachments *of_immortals;

static struct attachments *attach(struct attachments **list, struct attachments attachment) {
  attachment.next = *list;
  return *list = memcpy(malloc(sizeof attachment), &attachment, sizeof attachment);
}

id objc_storeWeak(id *place, id object) {
  pthread_mutex_lock(&lock);
  struct header *old = [*place metalloid_header], *new = [object metalloid_header];
  for (struct attachments **link = old ? &old->attachments : NULL; link && *link; link = &(*link)->next) {
    struct attachments *each = *link;
    if (each->weak_reference == place) {
      *link = each->next;
      free(each);
      break;
    }
  }
  if (new && new->count < 0) object = nil;
  else if (new) attach(&new->attachments, (struct attachments){.weak_reference = place});
  *place = object;
  pthread_mutex_unlock(&lock);
  return object;
}

id objc_loadWeakRetained(id *place) {
  pthread_mutex_lock(&lock);
  id object = *place;
  struct header *header = [object metalloid_header];
  long count = header ? header->count : 1;
  while (header && count > 0 && !atomic_compare_exchange_weak(&header->count, &count, count + 1)) {}
  pthread_mutex_unlock(&lock);
  return count > 0 ? object : nil;
}

id objc_loadWeak(id *place) { return objc_autorelease(objc_loadWeakRetained(place)); }
id objc_initWeak(id *place, id object) { return *place = nil, objc_storeWeak(place, object); }
void objc_destroyWeak(id *place) { objc_storeWeak(place, nil); }

void objc_copyWeak(id *to, id *from) {
  id object = objc_loadWeakRetained(from);
  objc_initWeak(to, object);
  [object release];
}

void objc_moveWeak(id *to, id *from) { objc_copyWeak(to, from), objc_destroyWeak(from); }

// Objects that never die share a list, in which each has a node that stands for it.
static struct attachments *association(struct attachments **list, const void *key) {
  struct attachments *each = *list;
  while (each && (each->weak_reference || each->key != key)) each = each->next;
  return each ?: attach(list, (struct attachments){.key = key});
}

static struct attachments *association_of(id object, const void *key) {
  struct header *header = [object metalloid_header];
  return association(header ? &header->attachments : (struct attachments **)&association(&of_immortals, object)->value,
                     key);
}

id objc_getAssociatedObject(id object, const void *key) {
  pthread_mutex_lock(&lock);
  id value = association_of(object, key)->value;
  pthread_mutex_unlock(&lock);
  return value;
}

void objc_setAssociatedObject(id object, const void *key, id value, objc_AssociationPolicy policy) {
  bool copies = (policy & 3) == OBJC_ASSOCIATION_COPY_NONATOMIC;
  value = copies ? [value copy] : policy ? [value retain] : value;
  pthread_mutex_lock(&lock);
  struct attachments *entry = association_of(object, key), old = *entry;
  entry->value = value, entry->owns_value = policy;
  pthread_mutex_unlock(&lock);
  if (old.owns_value) [old.value release];
}

void drop_attachments(void *object) {
  struct header *header = header_of(object);
  if (!header->attachments) return;
  pthread_mutex_lock(&lock);
  struct attachments *each = header->attachments;
  header->attachments = NULL;
  for (struct attachments *weak = each; weak; weak = weak->next)
    if (weak->weak_reference) *weak->weak_reference = nil;
  pthread_mutex_unlock(&lock);
  for (struct attachments *next; each; each = next) {
    if (each->owns_value) [each->value release];
    next = each->next;
    free(each);
  }
}
