// Manual counting.
#import <Foundation/Foundation.h>

#include "expect.h"

static int ended;

@interface Thing : NSObject
@property(retain) id held;
@end
@implementation Thing
- (void)dealloc {
  ended++;
  [[self retain] release];
  [_held release];
  [super dealloc];
}
@end

int main(void) {
  NSAutoreleasePool *pool = [[NSAutoreleasePool alloc] init];
  Thing *thing = [[Thing new] autorelease], *inner = [Thing new];
  thing.held = inner;
  EXPECT(inner.retainCount == 2);
  [inner release];
  __block int calls = 0;
  void (^block)(void) = Block_copy(^{ calls += thing != nil; });
  [pool drain];
  block();
  EXPECT(ended == 0 && calls == 1);
  Block_release(block);
  EXPECT(ended == 2);

  dispatch_queue_t queue = dispatch_queue_create("work", DISPATCH_QUEUE_SERIAL);
  dispatch_async(queue, ^{ [[Thing new] autorelease]; });
  dispatch_sync(queue, ^{ calls++; });
  dispatch_release(queue);
  EXPECT(calls == 2);
  return failures;
}
