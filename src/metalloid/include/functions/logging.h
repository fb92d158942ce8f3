// Logging (section 6.20). Messages are dropped, as they are in Metal unless logging is enabled.
#pragma once

namespace metal {

struct os_log {
  __MTL_INLINE constexpr os_log(const char* /* subsystem */, const char* /* category */) {}

#define __MTL_LOG_LEVEL(name) \
  template <class... Arguments> __MTL_INLINE void name(const char* /* format */, Arguments...) const {}

  __MTL_LOG_LEVEL(log)
  __MTL_LOG_LEVEL(log_debug)
  __MTL_LOG_LEVEL(log_info)
  __MTL_LOG_LEVEL(log_error)
  __MTL_LOG_LEVEL(log_fault)
};

constexpr os_log os_log_default("", "");

}  // namespace metal
