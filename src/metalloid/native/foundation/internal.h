#pragma once

#include <Foundation/Foundation.h>

#include "../objc/internal.h"

// Each raises an exception that names the method.
HIDDEN void check_range(id self, SEL method, NSRange range, NSUInteger length);
HIDDEN void check_not_nil(id self, SEL method, const void *argument);
#define CHECK_RANGE(range, length) check_range(self, _cmd, range, length)
#define CHECK_INDEX(index, length) check_range(self, _cmd, NSMakeRange(index, 1), length)
#define CHECK_NOT_NIL(object) check_not_nil(self, _cmd, (__bridge void *)(object))

// Describes errno, and gives NO.
HIDDEN BOOL file_error(NSError **error, NSString *path, bool writes);

// The arguments of a method from `first` up to nil.
#define OBJECTS_UNTIL_NIL(first) ({ \
  NSMutableArray *found = [NSMutableArray new]; \
  va_list rest; \
  va_start(rest, first); \
  for (id each = first; each; each = va_arg(rest, id)) [found addObject:each]; \
  va_end(rest); \
  found; \
})

#define FORMATTED(format) ({ \
  va_list rest; \
  va_start(rest, format); \
  NSString *text = [[NSString alloc] initWithFormat:format arguments:rest]; \
  va_end(rest); \
  text; \
})

@interface NSString ()
@property(readonly) const unichar *metalloid_characters NS_RETURNS_INNER_POINTER;
@end

@interface NSEnumerator ()
- (instancetype)initWithArray:(NSArray *)array;
@end

// Its keys are not copied.
@interface NSDictionary ()
- (void)metalloid_store:(id)object forKey:(id)key;
@end

// How a member of a collection is shown.
HIDDEN NSString *quoted_description(id object);
