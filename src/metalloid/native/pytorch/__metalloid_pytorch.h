// Comes first in each file of a PyTorch extension. Its GPU is the drop-in's device, which is loaded before it is.
#pragma once
#ifdef __cplusplus

#include <dlfcn.h>

#include <stdexcept>

namespace metalloid {

// The requests are the methods of `Stream` in `compat/torch/extensions.py`. An object comes without a reference.
inline void* ask(const char* request, const void* storage = nullptr) {
  static void* device = dlopen("libmetalloid_mps.so", RTLD_LAZY | RTLD_NOLOAD);
  static void* function = device ? dlsym(device, "ask_stream") : nullptr;
  if (!function) throw std::runtime_error("the device \"mps\" is missing: run the program with `metalloid run`");
  return reinterpret_cast<void* (*)(const char*, const void*)>(function)(request, storage);
}

}  // namespace metalloid

#ifdef __OBJC__
// PyTorch's exceptions are those of the GNU library, and must be unwound by that.
extern "C" int __gxx_personality_v0(int, int, unsigned long, void*, void*);
extern "C" __attribute__((weak, used, visibility("hidden"))) int __objc_personality_v0(int version, int actions,
                                                                                       unsigned long kind,
                                                                                       void* exception, void* context) {
  return __gxx_personality_v0(version, actions, kind, exception, context);
}
#endif
#endif
