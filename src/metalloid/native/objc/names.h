// A table from names to pointers, which only grows. Its user does the locking.
#pragma once

#include <stdlib.h>
#include <string.h>

#define NAME_BUCKETS 2048

struct named {
  struct named *next;
  void *value;
  char name[];  // At a multiple of 16, as the caches of methods expect of selectors.
};
typedef struct named *names[NAME_BUCKETS];

// Its value is NULL if the name is new.
static inline struct named *entry_for(names table, const char *name) {
  size_t hash = 0;
  for (const char *at = name; *at; at++) hash = hash * 31 + (unsigned char)*at;
  struct named **link = &table[hash % NAME_BUCKETS];
  while (*link && strcmp((*link)->name, name)) link = &(*link)->next;
  if (!*link) strcpy((*link = calloc(1, sizeof **link + strlen(name) + 1))->name, name);
  return *link;
}
