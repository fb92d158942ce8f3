#pragma once

#include <Foundation/NSObject.h>

@interface NSFileHandle : NSObject
@property(class, readonly) NSFileHandle *fileHandleWithStandardInput, *fileHandleWithStandardOutput;
@property(class, readonly) NSFileHandle *fileHandleWithStandardError;
+ (instancetype)fileHandleForReadingAtPath:(NSString *)path;
+ (instancetype)fileHandleForWritingAtPath:(NSString *)path;
@property(readonly) int fileDescriptor;
@property(readonly) unsigned long long offsetInFile;
- (NSData *)readDataOfLength:(NSUInteger)length;
- (NSData *)readDataToEndOfFile;
- (void)writeData:(NSData *)data;
- (void)seekToFileOffset:(unsigned long long)offset;
- (unsigned long long)seekToEndOfFile;
- (void)closeFile;
@end
