// For classes whose instances the compiler lays out.
#pragma once

#include "internal.h"

// `kind` is + or -.
#define NEVER_DIES(kind) \
  kind(id)retain { return self; } \
  kind(oneway void)release {} \
  kind(id)autorelease { return self; } \
  kind(NSUInteger)retainCount { return ULONG_MAX; } \
  kind(struct header *)metalloid_header { return NULL; }

// The compiler knows such a class by a name of its own.
#define ALIAS_CLASS(alias, name) __asm__(".globl " #alias "\n.set " #alias ", \"OBJC_CLASS_$_" #name "\"")
