#pragma once

#include <Foundation/NSString.h>

@interface NSCharacterSet : NSObject <NSCopying>
@property(class, readonly) NSCharacterSet *whitespaceCharacterSet, *newlineCharacterSet, *decimalDigitCharacterSet;
@property(class, readonly) NSCharacterSet *whitespaceAndNewlineCharacterSet;
@property(readonly) NSCharacterSet *invertedSet;
+ (NSCharacterSet *)characterSetWithCharactersInString:(NSString *)characters;
- (BOOL)characterIsMember:(unichar)character;
@end

@interface NSScanner : NSObject
+ (instancetype)scannerWithString:(NSString *)string;
@property(readonly, copy) NSString *string;
@property NSUInteger scanLocation;
@property(copy) NSCharacterSet *charactersToBeSkipped;
@property(readonly, getter=isAtEnd) BOOL atEnd;
- (BOOL)scanString:(NSString *)string intoString:(NSString **)result;
- (BOOL)scanUpToString:(NSString *)string intoString:(NSString **)result;
- (BOOL)scanInt:(int *)result;
- (BOOL)scanInteger:(NSInteger *)result;
- (BOOL)scanFloat:(float *)result;
- (BOOL)scanDouble:(double *)result;
@end
