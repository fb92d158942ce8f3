// Logging (section 6.20). Each message is appended to a buffer, which `runtime/binding/log.py` reads and describes.
#pragma once

#include "atomic.h"

extern "C" {
inline __attribute__((nodebug)) device uint* __mtl_log;
}

namespace __mtl {

constexpr uint log_capacity = 1 << 20;  // in words

__MTL_INLINE uint length_of(const char* text) {
  uint length = 0;
  while (text[length]) ++length;
  return length;
}

// Writes a record but for its values, and gives the place for those. It is null once the log is full.
inline __attribute__((noinline, nodebug)) device uint* start_record(int type, const char* subsystem, const char* category,
                                                                    const char* format, uint value_words) {
  const char* texts[] = {subsystem, category, format};
  uint text_words = (length_of(subsystem) + length_of(category) + length_of(format) + 6) / 4;
  uint size = 6 + text_words + value_words;
  // Testing first keeps the count from wrapping around.
  if (update<__mtl_load>(__mtl_log, 0u, 0u, 0) > log_capacity) return nullptr;
  uint start = 1 + update<__mtl_fetch_add>(__mtl_log, size, 0u, 0);
  if (start + size > log_capacity) return nullptr;
  device uint* record = __mtl_log + start;
  record[0] = size, record[1] = text_words, record[2] = type;
  record[3] = __mtl_group_id(2), record[4] = __mtl_group_id(1), record[5] = __mtl_group_id(0);
  device char* next = (device char*)(record + 6);
  for (const char* text : texts) do *next++ = *text; while (*text++);
  return record + 6 + text_words;
}

// A component takes three words: its kind, and 64 bits.
template <class T>
__MTL_INLINE void append_value(device uint*& next, T value) {
  if constexpr (any_vector<T>) {
    for (int i = 0; i < count_of<T>; ++i) append_value(next, value[i]);
  } else {
    ulong bits;
    if constexpr (floating<T>) bits = __builtin_bit_cast(uint, float(value));
    else bits = ulong(value);
    next[0] = floating<T> ? 0 : sizeof(T), next[1] = uint(bits), next[2] = uint(bits >> 32);
    next += 3;
  }
}

}  // namespace __mtl

namespace metal {

enum log_type { log_type_debug, log_type_info, log_type_default, log_type_error, log_type_fault };

struct os_log {
  __MTL_INLINE constexpr os_log(const char* subsystem, const char* category) : __subsystem(subsystem), __category(category) {}

  template <class... Values>
  __MTL_INLINE void log_with_type(log_type type, const char* format, Values... values) const {
    constexpr uint words = 3 * (0 + ... + __mtl::count_of<Values>);
    if (device uint* next = __mtl::start_record(type, __subsystem, __category, format, words)) {
      (__mtl::append_value(next, values), ...);
    }
  }

#define __MTL_LOG_LEVEL(name, type) \
  template <class... Values>        \
  __MTL_INLINE void name(const char* format, Values... values) const { log_with_type(type, format, values...); }

  __MTL_LOG_LEVEL(log_debug, log_type_debug)
  __MTL_LOG_LEVEL(log_info, log_type_info)
  __MTL_LOG_LEVEL(log, log_type_default)
  __MTL_LOG_LEVEL(log_error, log_type_error)
  __MTL_LOG_LEVEL(log_fault, log_type_fault)

  const char *__subsystem, *__category;
};

constexpr os_log os_log_default("", "");

}  // namespace metal
