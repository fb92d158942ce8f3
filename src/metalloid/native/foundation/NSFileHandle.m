#include "internal.h"

static ssize_t unless_failed(ssize_t result) {
  if (result < 0 && errno != EINTR) [NSException raise:@"NSFileHandleOperationException" format:@"%s", strerror(errno)];
  return result;
}

@implementation NSFileHandle
static NSFileHandle *handle_of(int descriptor) {
  NSFileHandle *handle = [NSFileHandle new];
  handle->_fileDescriptor = descriptor;
  return descriptor < 0 ? nil : handle;
}

+ (NSFileHandle *)fileHandleWithStandardInput { return handle_of(STDIN_FILENO); }
+ (NSFileHandle *)fileHandleWithStandardOutput { return handle_of(STDOUT_FILENO); }
+ (NSFileHandle *)fileHandleWithStandardError { return handle_of(STDERR_FILENO); }
+ (instancetype)fileHandleForReadingAtPath:(NSString *)path { return handle_of(open(path.UTF8String ?: "", O_RDONLY)); }
+ (instancetype)fileHandleForWritingAtPath:(NSString *)path { return handle_of(open(path.UTF8String ?: "", O_WRONLY)); }

- (NSData *)readDataToEndOfFile { return [self readDataOfLength:NSUIntegerMax]; }
- (NSData *)readDataOfLength:(NSUInteger)length {
  NSMutableData *data = [NSMutableData new];
  char part[65536];
  for (ssize_t count; (count = unless_failed(read(_fileDescriptor, part, MIN(sizeof part, length - data.length))));)
    [data appendBytes:part length:MAX(count, 0)];
  return data;
}

- (void)writeData:(NSData *)data {
  for (size_t done = 0; done < data.length;)
    done += MAX(unless_failed(write(_fileDescriptor, data.bytes + done, data.length - done)), 0);
}

- (unsigned long long)offsetInFile { return unless_failed(lseek(_fileDescriptor, 0, SEEK_CUR)); }
- (unsigned long long)seekToEndOfFile { return unless_failed(lseek(_fileDescriptor, 0, SEEK_END)); }
- (void)seekToFileOffset:(unsigned long long)offset { unless_failed(lseek(_fileDescriptor, offset, SEEK_SET)); }
- (void)closeFile { close(_fileDescriptor), _fileDescriptor = -1; }
- (void)dealloc {
  if (_fileDescriptor > STDERR_FILENO) [self closeFile];
}
@end
