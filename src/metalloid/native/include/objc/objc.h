#pragma once

#include <__metalloid_base.h>

typedef struct objc_class *Class;
struct objc_object {
  Class isa;
};
typedef struct objc_object *id;
typedef struct objc_selector *SEL;
typedef void (*IMP)(void);
typedef bool BOOL;
typedef long NSInteger;
typedef unsigned long NSUInteger;

#ifdef __OBJC__
#define YES __objc_yes
#define NO __objc_no
#else
#define YES true
#define NO false
#endif
#ifdef __cplusplus
#define nil nullptr
#else
#define nil ((void *)0)
#endif
#define Nil nil

__METALLOID_EXTERN SEL sel_registerName(const char *name);
__METALLOID_EXTERN const char *sel_getName(SEL selector);
__METALLOID_EXTERN const char *object_getClassName(id object);
#define sel_getUid sel_registerName
