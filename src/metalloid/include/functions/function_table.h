// Tables of visible functions (section 2.15).
#pragma once

// Null, and then every [[visible]] function of the source. The front end defines it.
extern "C" void (*constant __mtl_visible_functions[])();

namespace metal {

template <class Signature>
struct visible_function_table {
  __MTL_INLINE constexpr visible_function_table() : __words(nullptr) {}

  __MTL_INLINE uint size() const { return __words ? __words[0] : 0; }
  __MTL_INLINE bool empty() const { return size() == 0; }
  __MTL_INLINE Signature* operator[](uint index) const {
    return reinterpret_cast<Signature*>(__mtl_visible_functions[__words[ulong(index) + 1]]);
  }

  constant uint* __words;  // the size, and then the number of each function
};

template <class Signature>
__MTL_INLINE bool is_null_visible_function_table(visible_function_table<Signature> table) { return !table.__words; }

}  // namespace metal
