// Formats, NSLog, and the numbers and names that strings stand for.
#include <stdio.h>

#include "internal.h"

static NSString *from_c(const char *text) {
  return text ? @(text) ?: [NSString stringWithCString:text encoding:NSISOLatin1StringEncoding] : @"(null)";
}

// Appends the conversion that follows a %, and gives its end. All but objects and UTF-16 are left to printf.
static const char *convert(NSMutableString *result, const char *at, va_list *arguments) {
  NSMutableData *form = [NSMutableData dataWithBytes:"%" length:1];
  for (char number[16]; *at && strchr("-+ #'0123456789.*", *at); at++)
    if (*at == '*') [form appendBytes:number length:sprintf(number, "%d", va_arg(*arguments, int))];
    else [form appendBytes:at length:1];
  size_t letters = strspn(at, "hlqLztj");
  if (!at[letters] || !strchr("@Csc%pdiuxXoeEfFgGaA", at[letters]))
    fail("the format %%%.*s is not supported", (int)letters + 1, at);
  [form appendBytes:at length:letters + 1];
  [form appendBytes:"" length:1];

  char *text = NULL;
  const char *c_form = form.bytes;
  switch (at[letters]) {
    case '@': [result appendString:[va_arg(*arguments, id) description] ?: @"(null)"]; break;
    case 'C': [result appendString:[NSString stringWithCharacters:&(unichar){va_arg(*arguments, int)} length:1]]; break;
    case '%': [result appendString:@"%"]; break;
    case 's': asprintf(&text, c_form, va_arg(*arguments, char *) ?: "(null)"); break;
    case 'p': asprintf(&text, "0x%lx", va_arg(*arguments, long)); break;
    case 'e' ... 'g': case 'E' ... 'G': case 'a': case 'A':
      *at == 'L' ? asprintf(&text, c_form, va_arg(*arguments, long double))
                 : asprintf(&text, c_form, va_arg(*arguments, double));
      break;
    default:
      letters && *at != 'h' ? asprintf(&text, c_form, va_arg(*arguments, long))
                            : asprintf(&text, c_form, va_arg(*arguments, int));
  }
  if (text) [result appendString:from_c(text)];
  free(text);
  return at + letters + 1;
}

@implementation NSString (Formats)
+ (instancetype)stringWithFormat:(NSString *)format, ... { return [self stringWithString:FORMATTED(format)]; }
- (instancetype)initWithFormat:(NSString *)format, ... { return [self initWithString:FORMATTED(format)]; }
- (NSString *)stringByAppendingFormat:(NSString *)format, ... {
  return [self stringByAppendingString:FORMATTED(format)];
}

- (instancetype)initWithFormat:(NSString *)format arguments:(va_list)given {
  CHECK_NOT_NIL(format);
  NSMutableString *result = [NSMutableString new];
  va_list arguments;
  va_copy(arguments, given);
  for (const char *at = format.UTF8String; *at;) {
    size_t plain = strcspn(at, "%");
    [result appendString:[[NSString alloc] initWithBytes:at length:plain encoding:NSUTF8StringEncoding]];
    at += plain;
    if (*at && *++at) at = convert(result, at, &arguments);
  }
  va_end(arguments);
  return [self initWithString:result];
}

- (long long)longLongValue { return strtoll(self.UTF8String, NULL, 10); }
- (NSInteger)integerValue { return self.longLongValue; }
- (int)intValue { return MAX(MIN(self.longLongValue, INT_MAX), INT_MIN); }
- (double)doubleValue { return strtod(self.UTF8String, NULL); }
- (float)floatValue { return self.doubleValue; }
- (BOOL)boolValue {
  char first = self.UTF8String[strspn(self.UTF8String, " \t+-0")];
  return first && strchr("YyTt123456789", first);
}
@end

void NSLogv(NSString *format, va_list arguments) {
  @autoreleasepool {
    NSString *text = [[NSString alloc] initWithFormat:format arguments:arguments];
    struct timeval now;
    char date[32];
    gettimeofday(&now, NULL);
    strftime(date, sizeof date, "%F %T", localtime_r(&now.tv_sec, &(struct tm){}));
    fprintf(stderr, "%s.%03d %s[%d:%lx] %s%s", date, (int)now.tv_usec / 1000, program_invocation_short_name, getpid(),
            pthread_self() >> 12 & 0xffffff, text.UTF8String, [text hasSuffix:@"\n"] ? "" : "\n");
  }
}

void NSLog(NSString *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  NSLogv(format, arguments);
  va_end(arguments);
}

NSString *NSStringFromClass(Class cls) { return cls ? @(class_getName(cls)) : nil; }
NSString *NSStringFromSelector(SEL selector) { return selector ? @(sel_getName(selector)) : nil; }
NSString *NSStringFromRange(NSRange range) {
  return [NSString stringWithFormat:@"{%lu, %lu}", range.location, range.length];
}
NSString *NSStringFromProtocol(Protocol *protocol) { return @(protocol_getName(protocol)); }
Class NSClassFromString(NSString *name) { return name ? objc_getClass(name.UTF8String) : Nil; }
SEL NSSelectorFromString(NSString *name) { return name ? sel_registerName(name.UTF8String) : NULL; }
