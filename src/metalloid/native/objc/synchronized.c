// @synchronized. An object has a lock only while some thread holds it or waits for it.
#include "internal.h"

struct monitor {
  struct monitor *next;
  const void *object;
  long users;
  pthread_mutex_t mutex;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct monitor *monitors;

static struct monitor *use(const void *object, long change) {
  pthread_mutex_lock(&lock);
  struct monitor *found = NULL;
  for (struct monitor *each = monitors; each && !(found && found->users); each = each->next)
    if (!each->users || each->object == object) found = each;
  if (!found) {
    found = malloc(sizeof *found);
    *found = (struct monitor){.next = monitors, .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
    monitors = found;
  }
  found->object = object, found->users += change;
  pthread_mutex_unlock(&lock);
  return found;
}

int enter_monitor(const void *object) { return object ? pthread_mutex_lock(&use(object, +1)->mutex) : 0; }
int exit_monitor(const void *object) { return object ? pthread_mutex_unlock(&use(object, -1)->mutex) : 0; }
int objc_sync_enter(id object) { return enter_monitor(object); }
int objc_sync_exit(id object) { return exit_monitor(object); }
