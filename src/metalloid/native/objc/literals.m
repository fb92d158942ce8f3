// The class of @"...". The compiler lays these out, so each gets an ordinary string as its twin when first used.
#include "../foundation/internal.h"
#include "counting.h"

struct literal {
  Class isa;
  _Atomic int flags;
  const void *text;
  union {
    long length;
    NSString *twin;
  };
};
enum { IS_UTF16 = 0x10, HAS_TWIN = 1 << 30 };

static NSString *twin_of(id self) {
  struct literal *literal = (struct literal *)self;
  if (literal->flags & HAS_TWIN) return literal->twin;
  enter_monitor(literal);
  if (!(literal->flags & HAS_TWIN)) {
    NSString *twin = [NSString alloc];
    literal->twin = literal->flags & IS_UTF16
                        ? [twin initWithCharacters:literal->text length:literal->length]
                        : [twin initWithBytes:literal->text length:literal->length encoding:NSASCIIStringEncoding];
    literal->flags |= HAS_TWIN;
  }
  exit_monitor(literal);
  return literal->twin;
}

@interface NSConstantString : NSString
@end
@implementation NSConstantString
NEVER_DIES(-)
- (NSUInteger)length { return twin_of(self).length; }
- (const unichar *)metalloid_characters { return twin_of(self).metalloid_characters; }
- (const char *)UTF8String { return twin_of(self).UTF8String; }
@end

ALIAS_CLASS(__CFConstantStringClassReference, NSConstantString);
