#include "internal.h"

#define FAR_AWAY 6e10

@implementation NSDate {
  NSTimeInterval _seconds;
}
static NSDate *date_at(NSTimeInterval seconds) {
  NSDate *date = [NSDate new];
  date->_seconds = seconds;
  return date;
}

+ (instancetype)date { return [self new]; }
+ (NSDate *)now { return [self new]; }
+ (NSDate *)distantFuture { return date_at(FAR_AWAY); }
+ (NSDate *)distantPast { return date_at(-FAR_AWAY); }
+ (instancetype)dateWithTimeIntervalSinceNow:(NSTimeInterval)seconds {
  return date_at(CFAbsoluteTimeGetCurrent() + seconds);
}
+ (instancetype)dateWithTimeIntervalSince1970:(NSTimeInterval)seconds {
  return date_at(seconds - NSTimeIntervalSince1970);
}
+ (NSTimeInterval)timeIntervalSinceReferenceDate { return CFAbsoluteTimeGetCurrent(); }

- (instancetype)init { return _seconds = CFAbsoluteTimeGetCurrent(), self; }
- (id)copyWithZone:(NSZone *)zone { return self; }
- (NSTimeInterval)timeIntervalSinceReferenceDate { return _seconds; }
- (NSTimeInterval)timeIntervalSinceNow { return _seconds - CFAbsoluteTimeGetCurrent(); }
- (NSTimeInterval)timeIntervalSince1970 { return _seconds + NSTimeIntervalSince1970; }
- (NSTimeInterval)timeIntervalSinceDate:(NSDate *)other { return _seconds - other.timeIntervalSinceReferenceDate; }
- (instancetype)dateByAddingTimeInterval:(NSTimeInterval)seconds { return date_at(_seconds + seconds); }
- (NSComparisonResult)compare:(NSDate *)other { return [@([self timeIntervalSinceDate:other]) compare:@0]; }
- (NSUInteger)hash { return fabs(_seconds); }
- (BOOL)isEqual:(id)other { return [other isKindOfClass:NSDate.class] && ![self compare:other]; }
- (NSString *)description {
  char text[40];
  strftime(text, sizeof text, "%F %T +0000", gmtime_r(&(time_t){self.timeIntervalSince1970}, &(struct tm){}));
  return @(text);
}
@end
