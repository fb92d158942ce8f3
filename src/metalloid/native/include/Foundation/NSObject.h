#pragma once

#include <Foundation/NSObjCRuntime.h>

@class NSArray<__covariant T>, NSData, NSDate, NSDictionary<__covariant K, __covariant V>, NSError, NSNumber, NSURL;

typedef NSComparisonResult (^NSComparator)(id a, id b);
typedef struct {
  unsigned long state;
  id __unsafe_unretained *itemsPtr;
  unsigned long *mutationsPtr, extra[5];
} NSFastEnumerationState;

@protocol NSCopying
- (id)copyWithZone:(NSZone *)zone;
@end

@protocol NSMutableCopying
- (id)mutableCopyWithZone:(NSZone *)zone;
@end

@protocol NSFastEnumeration
- (NSUInteger)countByEnumeratingWithState:(NSFastEnumerationState *)state
                                  objects:(id __unsafe_unretained[])buffer
                                    count:(NSUInteger)room;
@end

@interface NSAutoreleasePool : NSObject
+ (void)addObject:(id)object;
- (void)addObject:(id)object;
- (void)drain;
@end

FOUNDATION_EXPORT void NSLog(NSString *format, ...) NS_FORMAT_FUNCTION(1, 2);
FOUNDATION_EXPORT void NSLogv(NSString *format, va_list arguments);
FOUNDATION_EXPORT NSString *NSStringFromClass(Class cls);
FOUNDATION_EXPORT NSString *NSStringFromSelector(SEL selector);
FOUNDATION_EXPORT NSString *NSStringFromProtocol(Protocol *protocol);
FOUNDATION_EXPORT NSString *NSStringFromRange(NSRange range);
FOUNDATION_EXPORT Class NSClassFromString(NSString *name);
FOUNDATION_EXPORT SEL NSSelectorFromString(NSString *name);

#if __has_feature(objc_arc)
NS_INLINE CFTypeRef CFBridgingRetain(id object) { return (__bridge_retained CFTypeRef)object; }
NS_INLINE id CFBridgingRelease(CFTypeRef __attribute__((cf_consumed)) object) { return (__bridge_transfer id)object; }
#else
NS_INLINE CFTypeRef CFBridgingRetain(id object) { return [object retain]; }
NS_INLINE id CFBridgingRelease(CFTypeRef object) { return [(id)object autorelease]; }
#endif
