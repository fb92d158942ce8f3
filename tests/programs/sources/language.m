// Objective-C under ARC. It is also compiled as Objective-C++.
#import <Foundation/Foundation.h>
#import <objc/runtime.h>

#include "expect.h"

static int alive, loads, initialisations;

typedef NS_ENUM(NSInteger, Colour) { Red, Green };
typedef NS_OPTIONS(NSUInteger, Sides) { Left = 1, Right = 2 };
typedef struct {
  double a, b, c;
} Triple;

@protocol Named <NSObject>
- (NSString *)name;
@optional
- (void)absent;
@end

@interface Node : NSObject <NSCopying>
@property(strong) Node *next;
@property(nonatomic, weak) Node *parent;
@property(copy) NSString *title;
@property(nonatomic, copy) int (^action)(int);
@property Triple triple;
@property(class, readonly) int answer;
@end

@implementation Node {
  double _hidden[3];
}
+ (void)load { loads++; }
+ (void)initialize { initialisations++; }
+ (int)answer { return 42; }
+ (instancetype)node { return [[self alloc] init]; }
- (instancetype)init {
  if ((self = [super init])) alive++, _hidden[2] = 7;
  return self;
}
- (void)dealloc { alive--; }
- (id)copyWithZone:(NSZone *)zone { return [[[self class] allocWithZone:zone] init]; }
- (double)sum:(int)a b:(float)b c:(double)c d:(long)d e:(long)e f:(long)f g:(long)g h:(long)h {
  return a + b + c + d + e + f + g + h + _hidden[2];
}
@end

@interface Leaf : Node
@property char mark;
@end
@implementation Leaf
- (Triple)triple {
  Triple triple = [super triple];
  return triple.c += 1, triple;
}
@end

@interface Node (Naming) <Named>
@end
@implementation Node (Naming)
+ (void)load { loads++; }
- (NSString *)name { return NSStringFromClass(self.class); }
@end

@implementation NSString (Shouting)
- (NSString *)shouted { return [self.uppercaseString stringByAppendingString:@"!"]; }
@end

@interface Forwarder : NSObject
@end
@implementation Forwarder
- (id)forwardingTargetForSelector:(SEL)selector { return @"four"; }
@end

@interface Special : NSException
@end
@implementation Special
@end

static void classes(void) {
  EXPECT(loads == 2 && initialisations == 0);
  Leaf *leaf = [Leaf node];
  EXPECT(initialisations == 2 && Node.answer == 42);
  leaf.triple = (Triple){1, 2, 3}, leaf.mark = 'x';
  EXPECT(leaf.triple.c == 4 && leaf.mark == 'x' && [leaf sum:1 b:2 c:3 d:4 e:5 f:6 g:7 h:8] == 43);
  EXPECT([leaf isKindOfClass:Node.class] && ![leaf isMemberOfClass:Node.class] && leaf.superclass == Node.class);
  EXPECT([leaf conformsToProtocol:@protocol(Named)] && ![@1 conformsToProtocol:@protocol(Named)]);
  EXPECT([leaf respondsToSelector:@selector(name)] && ![leaf respondsToSelector:@selector(absent)]);
  EXPECT(NSSelectorFromString(@"name") == @selector(name) && NSClassFromString(@"Leaf") == Leaf.class);
  EXPECT(NSClassFromString(@"MTLRenderPipelineDescriptor") == Nil);
  EXPECT_TEXT([[leaf copy] name], @"Leaf");
  EXPECT_TEXT(@"hi".shouted, @"HI!");
  EXPECT([(NSString *)[Forwarder new] length] == 4);
  Node *none = nil;
  EXPECT(none.triple.b == 0 && [none sum:1 b:2 c:3 d:4 e:5 f:6 g:7 h:8] == 0 && none.title == nil);
  NSMutableString *title = [@"a" mutableCopy];
  leaf.title = title;
  [title appendString:@"b"];
  EXPECT_TEXT(leaf.title, @"a");
  Sides sides = Left | Right;
  Colour colour = Green;
  EXPECT(sides == 3 && colour == 1);
  if (@available(macOS 13.0, *)) {} else EXPECT(!"all is available");
}

static void lifetimes(void) {
  __weak Node *watched;
  {
    Node *parent = [Node node];
    watched = parent;
    parent.next = [Node new];
    parent.next.parent = parent;
    objc_setAssociatedObject(parent, &alive, [Node new], OBJC_ASSOCIATION_RETAIN);
    EXPECT(alive == 3 && watched == parent && objc_getAssociatedObject(parent, &alive));
  }
}

static int (^counter(void))(int) {
  __block int total = 0;
  Node *held = [Node new];
  return ^(int step) { return held ? total += step : 0; };
}

static void blocks(void) {
  Node *node = [Node new];
  node.action = counter();
  EXPECT(node.action(2) == 2 && node.action(3) == 5 && alive == 2);
  __block NSString *shared = @"before";
  NSArray<void (^)(void)> *actions = @[ ^{ shared = @"after"; } ];
  actions[0]();
  EXPECT_TEXT(shared, @"after");
  __weak Node *watched;
  {
    Node *passing = [Node node];  // A result goes past the pool from ARC to ARC.
    watched = passing;
  }
  EXPECT(watched == nil);
}

static void exceptions(void) {
  NSMutableString *trail = [NSMutableString string];
  @try {
    @try {
      @synchronized(trail) {
        @throw [Special exceptionWithName:@"Name" reason:@"why" userInfo:nil];
      }
    } @catch (NSString *wrong) {
      [trail appendString:@"wrong "];
    } @catch (Special *special) {
      [trail appendString:@"special "];
      @throw;
    } @finally {
      [trail appendString:@"finally "];
    }
  } @catch (id any) {
    [trail appendString:[any reason]];
  }
  EXPECT_TEXT(trail, @"special finally why");
  EXPECT_RAISES(NSInvalidArgumentException, [(id<Named>)@1 name]);
  EXPECT_RAISES(NSInternalInconsistencyException, NSCAssert(1 > 2, @"%d", 3));

  __block long sum = 0;
  dispatch_apply(1000, DISPATCH_APPLY_AUTO, ^(size_t index) {
    @synchronized(trail) {
      @synchronized(trail) { sum += index; }
    }
  });
  EXPECT(sum == 499500);
}

#ifdef __cplusplus
#include <stdexcept>
#include <vector>

@interface Holder : NSObject {
 @public
  std::vector<Node *> nodes;
}
@end
@implementation Holder
@end

static void cxx(void) {
  Holder *holder = [Holder new];
  holder->nodes.push_back([Node new]);
  int steps = 0;
  try {
    @try {
      throw std::runtime_error("thrown");
    } @catch (NSException *wrong) {
      steps += 100;
    } @finally {
      steps++;
    }
  } catch (const std::exception &error) {
    steps += !strcmp(error.what(), "thrown");
  }
  try {
    [@[] objectAtIndex:0];
  } catch (NSException *exception) {
    steps += [exception.name isEqual:NSRangeException];
  }
  EXPECT(steps == 3);
}
#else
static void cxx(void) {}
#endif

int main(void) {
  void (*parts[])(void) = {classes, lifetimes, blocks, exceptions, cxx};
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
    @autoreleasepool { parts[i](); }
    EXPECT(alive == 0);
  }
  return failures;
}
