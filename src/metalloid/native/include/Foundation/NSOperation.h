#pragma once

#include <Foundation/NSObject.h>

// It takes only blocks.
@interface NSOperationQueue : NSObject
@property(copy) NSString *name;
@property NSInteger maxConcurrentOperationCount;
- (void)addOperationWithBlock:(void (^)(void))block;
- (void)waitUntilAllOperationsAreFinished;
@end
