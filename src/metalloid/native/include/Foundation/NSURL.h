#pragma once

#include <Foundation/NSObject.h>

// Only URLs of files. A plain path that is given as a URL's string counts as one, as it does for Metal.
@interface NSURL : NSObject <NSCopying>
+ (NSURL *)fileURLWithPath:(NSString *)path;
+ (NSURL *)fileURLWithPath:(NSString *)path isDirectory:(BOOL)isDirectory;
+ (instancetype)URLWithString:(NSString *)string;
- (instancetype)initFileURLWithPath:(NSString *)path;
- (instancetype)initWithString:(NSString *)string;
@property(readonly, copy) NSString *path, *absoluteString, *lastPathComponent, *pathExtension;
@property(readonly) const char *fileSystemRepresentation NS_RETURNS_INNER_POINTER;
@property(readonly, getter=isFileURL) BOOL fileURL;
@property(readonly, copy) NSURL *URLByDeletingLastPathComponent, *URLByDeletingPathExtension;
- (NSURL *)URLByAppendingPathComponent:(NSString *)component;
- (NSURL *)URLByAppendingPathExtension:(NSString *)extension;
@end
