// Not supported. The namespaces are empty, and each use of a member gets its own message.
#include <metal_stdlib>

namespace mpp {
namespace tensor_ops {}
}
