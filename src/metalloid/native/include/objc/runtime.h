#pragma once

#include <objc/objc.h>

#ifdef __OBJC__
@class Protocol;
#else
typedef struct objc_object Protocol;
#endif

typedef enum {
  OBJC_ASSOCIATION_ASSIGN = 0,
  OBJC_ASSOCIATION_RETAIN_NONATOMIC = 1,
  OBJC_ASSOCIATION_COPY_NONATOMIC = 3,
  OBJC_ASSOCIATION_RETAIN = 01401,
  OBJC_ASSOCIATION_COPY = 01403,
} objc_AssociationPolicy;

__METALLOID_EXTERN Class objc_getClass(const char *name);
__METALLOID_EXTERN Class objc_lookUpClass(const char *name);
__METALLOID_EXTERN Protocol *objc_getProtocol(const char *name);
__METALLOID_EXTERN Class object_getClass(id object);
__METALLOID_EXTERN const char *class_getName(Class cls);
__METALLOID_EXTERN Class class_getSuperclass(Class cls);
__METALLOID_EXTERN size_t class_getInstanceSize(Class cls);
__METALLOID_EXTERN BOOL class_respondsToSelector(Class cls, SEL selector);
__METALLOID_EXTERN BOOL class_conformsToProtocol(Class cls, Protocol *protocol);
__METALLOID_EXTERN IMP class_getMethodImplementation(Class cls, SEL selector);
__METALLOID_EXTERN const char *protocol_getName(Protocol *protocol);
__METALLOID_EXTERN id objc_getAssociatedObject(id object, const void *key);
__METALLOID_EXTERN void objc_setAssociatedObject(id object, const void *key, id value, objc_AssociationPolicy policy);
