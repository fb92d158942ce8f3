#include <Foundation/Foundation.h>

#include "counting.h"

// While an object dies, its own methods may retain and release it, and must not end it a second time.
#define DYING (LONG_MIN / 2)

@implementation NSObject
NEVER_DIES(+)

+ (void)initialize {}
+ (instancetype)alloc { return [self allocWithZone:NULL]; }
+ (instancetype)allocWithZone:(NSZone *)zone { return allocate_object(self, class_getInstanceSize(self)); }
+ (instancetype)new { return [[self alloc] init]; }
+ (Class)class { return self; }
+ (Class)superclass { return class_getSuperclass(self); }
+ (NSString *)description { return NSStringFromClass(self); }
+ (id)copyWithZone:(NSZone *)zone { return self; }
+ (BOOL)isSubclassOfClass:(Class)cls { return is_subclass((struct class *)self, (struct class *)cls); }
+ (BOOL)instancesRespondToSelector:(SEL)selector { return class_respondsToSelector(self, selector); }
+ (BOOL)conformsToProtocol:(Protocol *)protocol {
  return class_conformsToProtocol(self, protocol) || [[self superclass] conformsToProtocol:protocol];
}

- (instancetype)init { return self; }
- (void)dealloc { dispose_object(self); }
- (struct header *)metalloid_header { return header_of(self); }
- (instancetype)retain { return header_of(self)->count++, self; }
- (instancetype)autorelease { return objc_autorelease(self); }
- (NSUInteger)retainCount { return header_of(self)->count; }
- (oneway void)release {
  if (--header_of(self)->count) return;
  header_of(self)->count = DYING;
  [self dealloc];
}

- (id)copy { return [(id<NSCopying>)self copyWithZone:NULL]; }
- (id)mutableCopy { return [(id<NSMutableCopying>)self mutableCopyWithZone:NULL]; }
- (instancetype)self { return self; }
- (Class)class { return isa; }
- (Class)superclass { return class_getSuperclass(isa); }
- (NSUInteger)hash { return (NSUInteger)self; }
- (BOOL)isEqual:(id)object { return self == object; }
- (NSString *)description { return [NSString stringWithFormat:@"<%s: %p>", class_getName(isa), self]; }
- (NSString *)debugDescription { return self.description; }
- (BOOL)isKindOfClass:(Class)cls { return is_subclass(class_of(self), (struct class *)cls); }
- (BOOL)isMemberOfClass:(Class)cls { return isa == cls; }
- (BOOL)conformsToProtocol:(Protocol *)protocol { return [isa conformsToProtocol:protocol]; }
- (BOOL)respondsToSelector:(SEL)selector { return class_respondsToSelector(isa, selector); }
- (IMP)methodForSelector:(SEL)selector { return class_getMethodImplementation(isa, selector); }
- (id)methodSignatureForSelector:(SEL)selector { return nil; }  // metal-cpp asks, if there is no such method.
- (id)forwardingTargetForSelector:(SEL)selector { return nil; }

- (id)performSelector:(SEL)selector { return [self performSelector:selector withObject:nil withObject:nil]; }
- (id)performSelector:(SEL)selector withObject:(id)object {
  return [self performSelector:selector withObject:object withObject:nil];
}
- (id)performSelector:(SEL)selector withObject:(id)first withObject:(id)second {
  return ((id (*)(id, SEL, id, id))objc_msgSend)(self, selector, first, second);
}

- (void)doesNotRecognizeSelector:(SEL)selector {
  char kind = class_of(self)->data->flags & IS_METACLASS ? '+' : '-';
  [NSException raise:NSInvalidArgumentException
              format:@"%c[%s %s]: unrecognized selector", kind, class_getName(isa), sel_getName(selector)];
}
@end

@interface Protocol : NSObject
@end
@implementation Protocol
NEVER_DIES(-)
@end

@implementation NSAutoreleasePool {
  void *_pool;
}
+ (void)addObject:(id)object { objc_autorelease(object); }
- (void)addObject:(id)object { objc_autorelease(object); }
- (instancetype)init { return _pool = objc_autoreleasePoolPush(), self; }
- (void)drain { [self release]; }
- (void)dealloc {
  objc_autoreleasePoolPop(_pool);
  [super dealloc];
}
@end

// @available asks this on some targets. All that is declared is there.
int __isOSVersionAtLeast(int major, int minor, int patch) { return 1; }
