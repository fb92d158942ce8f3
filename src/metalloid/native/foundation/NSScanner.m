#include "internal.h"

@implementation NSCharacterSet {
  NSString *_members;
  bool _is_inverted;
}
+ (NSCharacterSet *)characterSetWithCharactersInString:(NSString *)characters {
  NSCharacterSet *set = [self new];
  set->_members = [characters copy];
  return set;
}

#define SPACES "\t \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"
#define NEWLINES "\n\v\f\r\xc2\x85\u2028\u2029"
+ (NSCharacterSet *)whitespaceCharacterSet { return [self characterSetWithCharactersInString:@SPACES]; }
+ (NSCharacterSet *)newlineCharacterSet { return [self characterSetWithCharactersInString:@NEWLINES]; }
+ (NSCharacterSet *)whitespaceAndNewlineCharacterSet {
  return [self characterSetWithCharactersInString:@SPACES NEWLINES];
}
+ (NSCharacterSet *)decimalDigitCharacterSet { return [self characterSetWithCharactersInString:@"0123456789"]; }

- (id)copyWithZone:(NSZone *)zone { return self; }

- (NSCharacterSet *)invertedSet {
  NSCharacterSet *set = [NSCharacterSet characterSetWithCharactersInString:_members];
  set->_is_inverted = !_is_inverted;
  return set;
}

- (BOOL)characterIsMember:(unichar)character {
  for (const unichar *at = _members.metalloid_characters, *end = at + _members.length; at < end; at++)
    if (*at == character) return !_is_inverted;
  return _is_inverted;
}
@end

@implementation NSScanner
+ (instancetype)scannerWithString:(NSString *)string {
  NSScanner *scanner = [self new];
  scanner->_string = [string copy];
  scanner.charactersToBeSkipped = NSCharacterSet.whitespaceAndNewlineCharacterSet;
  return scanner;
}

// What is left, from the first character that is not skipped.
- (NSRange)rest {
  NSUInteger at = _scanLocation;
  while (at < _string.length && [_charactersToBeSkipped characterIsMember:[_string characterAtIndex:at]]) at++;
  return NSMakeRange(at, _string.length - at);
}

- (BOOL)take:(NSUInteger)length into:(NSString **)result {
  if (!length) return NO;
  NSRange taken = NSMakeRange(self.rest.location, length);
  if (result) *result = [_string substringWithRange:taken];
  _scanLocation = NSMaxRange(taken);
  return YES;
}

- (BOOL)isAtEnd { return !self.rest.length; }

- (BOOL)scanString:(NSString *)string intoString:(NSString **)result {
  NSRange found = [_string rangeOfString:string options:NSAnchoredSearch | NSCaseInsensitiveSearch range:self.rest];
  return [self take:found.length into:result];
}

- (BOOL)scanUpToString:(NSString *)string intoString:(NSString **)result {
  NSRange rest = self.rest, found = [_string rangeOfString:string options:NSCaseInsensitiveSearch range:rest];
  return [self take:found.length ? found.location - rest.location : rest.length into:result];
}

- (BOOL)scan:(const char *)format into:(void *)result {
  int length = 0;
  NSRange rest = self.rest;
  NSString *number = [_string substringWithRange:NSMakeRange(rest.location, MIN(rest.length, 400))];
  sscanf(number.UTF8String, format, result ?: &(double){}, &length);
  return [self take:length into:NULL];
}

- (BOOL)scanInt:(int *)result { return [self scan:"%d%n" into:result]; }
- (BOOL)scanInteger:(NSInteger *)result { return [self scan:"%ld%n" into:result]; }
- (BOOL)scanFloat:(float *)result { return [self scan:"%f%n" into:result]; }
- (BOOL)scanDouble:(double *)result { return [self scan:"%lf%n" into:result]; }
@end
