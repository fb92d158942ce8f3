// JSON is read and written by Python's library.
#include "proxy.h"

static id convert(struct signature *signature, id value, NSUInteger options, NSError **error) {
  uint64_t result[4];
  send_to_model(nil, signature, (uint64_t[]){(uint64_t)value, options}, result, (struct place){});
  if (![(id)*result isKindOfClass:NSError.class]) return (id)*result;
  if (error) *error = (id)*result;
  return nil;
}

@implementation NSJSONSerialization
+ (id)JSONObjectWithData:(NSData *)data options:(NSJSONReadingOptions)options error:(NSError **)error {
  static struct signature signature = {"", "read_json", "fOu"};
  return convert(&signature, data, options, error);
}

+ (NSData *)dataWithJSONObject:(id)object options:(NSJSONWritingOptions)options error:(NSError **)error {
  static struct signature signature = {"", "write_json", "fOu"};
  return convert(&signature, object, options, error);
}
@end
