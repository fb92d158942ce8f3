// The rewriter takes this namespace as the sign to read tensors/operations.h first.
#pragma once

#include <metal_tensor>

namespace mpp {
namespace tensor_ops {}
}
