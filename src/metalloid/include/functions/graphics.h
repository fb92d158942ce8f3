// Fragment functions (section 6.11). They are declared so that a file with fragment functions compiles
// and its kernels run. No kernel may call them, and they have no definitions.
#pragma once

#include "lifting.h"

namespace metal {

template <class T> requires __mtl::half_or_single<__mtl::element_of<T>> T dfdx(T);
template <class T> requires __mtl::half_or_single<__mtl::element_of<T>> T dfdy(T);
template <class T> requires __mtl::half_or_single<__mtl::element_of<T>> T fwidth(T);

uint get_num_samples();
float2 get_sample_position(uint index);
void discard_fragment();

}  // namespace metal
