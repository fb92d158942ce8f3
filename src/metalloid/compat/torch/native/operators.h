// PyTorch's own operators on "mps": each runs the kernel of the real device, on twins of its arguments.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <atomic>

#include "accelerator.h"
#include "denormals.h"

namespace metalloid {

using at::Tensor, c10::IValue;

// `operators.py` says which operator has which.
enum Traits : unsigned { MIXES = 1, INDEXES = 2, WAITS = 4, ALLOCATES = 8, WIDENS = 16, VIEWS = 32, FLUSHES = 64 };

// An operator of fewer elements runs on one thread.
constexpr uint64_t LEAST_SHARED_BYTES = 32768;

inline bool is_plugged_in = false;
inline std::atomic<uint64_t> operations_run = 0, bytes_touched = 0;

// While a block such as `metalloid.checking` is open, Python hears of memory that nothing has written.
inline const ssize_t* open_blocks;
inline void (*on_allocation)(c10::StorageImpl*);

inline bool is_dense(const Tensor& tensor) { return tensor.defined() && tensor.key_set().has(DispatchKey::Dense); }

inline bool is_sparse(const Tensor& tensor) { return tensor.defined() && tensor.is_sparse(); }

inline bool is_narrow(const Tensor& tensor) {
  return tensor.defined() && (tensor.scalar_type() == c10::kHalf || tensor.scalar_type() == c10::kBFloat16);
}

// Replaces each tensor of an argument or a result. A list is the caller's, so a new one takes its place.
inline void map_tensors(IValue& value, c10::function_ref<Tensor(const Tensor&)> function) {
  if (value.isTensor()) {
    value = function(value.toTensor());
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    c10::impl::GenericList list = value.toList().copy();
    for (size_t at = 0; at < list.size(); ++at)
      if (IValue item = list.get(at); item.isTensor()) list.set(at, function(item.toTensor()));
    value = std::move(list);
  }
}

// The tensors and storages of one call, each with its twin. What is the same on one side is the same on the other.
class Twins {
  struct Pair {
    Tensor front, real;
    bool is_written;
  };

  c10::SmallVector<Pair, 6> tensors_;
  c10::SmallVector<std::pair<Storage, Storage>, 6> storages_;
  c10::SmallVector<Tensor, 2> sparse_;

  Storage front_of(const Storage& real) {
    for (auto& [front, known] : storages_)
      if (known.is_alias_of(real)) return front;
    return storages_.emplace_back(storage_before(real), real).first;
  }

 public:
  uint64_t bytes = 0;

  ~Twins() {
    for (Tensor& tensor : sparse_) Label::set(tensor.unsafeGetTensorImpl(), MPS);
  }

  // It is its own twin: one of the real device until the call ends, and then one of "mps".
  Tensor lend_sparse(const Tensor& tensor) {
    if (tensor.is_mps()) Label::set(tensor.unsafeGetTensorImpl(), device());
    return sparse_.emplace_back(tensor);
  }

  bool has_lent(const Tensor& tensor) const {
    return std::ranges::any_of(sparse_, [&](const Tensor& each) { return each.is_same(tensor); });
  }

  Device device() const { return storages_.empty() ? backing_device() : storages_.front().second.device(); }

  Storage real_of(const Storage& front) {
    for (auto& [known, real] : storages_)
      if (known.is_alias_of(front)) return real;
    return storages_.emplace_back(front, Memory::behind(front)).second;
  }

  Tensor real_of(const Tensor& front, bool is_written) {
    for (Pair& pair : tensors_)
      if (pair.front.is_same(front)) return pair.is_written |= is_written, pair.real;
    bytes += std::min<uint64_t>(front.nbytes(), front.storage().nbytes());
    Tensor real(twin_of(*front.unsafeGetTensorImpl(), real_of(front.storage())));
    return tensors_.emplace_back(Pair{front, real, is_written}).real;
  }

  Tensor front_of(const Tensor& real) {
    for (Pair& pair : tensors_)
      if (pair.real.is_same(real)) return pair.front;
    TORCH_CHECK_TYPE(real.scalar_type() != c10::kDouble && real.scalar_type() != c10::kComplexDouble,
                     "Cannot convert a MPS Tensor to float64 dtype as the MPS framework doesn't support float64. "
                     "Please use float32 instead.");
    bytes += real.nbytes();
    return Tensor(twin_of(*real.unsafeGetTensorImpl(), front_of(real.storage())));
  }

  // An operator may resize what it writes, or give it another storage.
  void write_back() {
    for (auto& [front, real] : storages_) {
      if (front.data() == real.data() && front.nbytes() == real.nbytes()) continue;
      front.set_data_ptr_noswap(Memory::front_of(real));
      front.set_nbytes(real.nbytes());
    }
    for (auto& [front, real, is_written] : tensors_) {
      if (!is_written) continue;
      TensorImpl& tensor = *front.unsafeGetTensorImpl();
      if (Storage storage = front_of(real.storage()); !storage.is_alias_of(front.storage()))
        tensor.set_storage_keep_dtype(std::move(storage));
      if (front.sizes() != real.sizes() || front.strides() != real.strides() ||
          front.storage_offset() != real.storage_offset())
        tensor.set_sizes_and_strides(real.sizes(), real.strides(), real.storage_offset());
    }
  }
};

class Kernel final : public c10::OperatorKernel {
  unsigned traits_;

  // As on a Mac, a number on the CPU mixes with any device.
  void check_stranger(const Tensor& tensor, bool is_written, bool is_index) const {
    if (traits_ & MIXES || !is_dense(tensor) || (tensor.is_cpu() && !is_written && (is_index || !tensor.dim()))) return;
    TORCH_CHECK(is_written || !(traits_ & INDEXES) || is_index,
                "indices should be either on cpu or on the same device as the indexed tensor (", tensor.device(), ")");
    TORCH_CHECK(false, "Expected all tensors to be on the same device, but found at least two devices, mps:0 and ",
                tensor.device(), "!");
  }

  void to_real(const c10::Argument& parameter, IValue& value, Twins& twins, bool& leaves) const {
    bool is_written = parameter.alias_info() && parameter.alias_info()->isWrite();
    bool is_index = traits_ & INDEXES && value.isList();
    map_tensors(value, [&](const Tensor& tensor) {
      if (is_dense(tensor) && tensor.is_mps()) return twins.real_of(tensor, is_written);
      if (is_sparse(tensor) && tensor.is_mps()) return twins.lend_sparse(tensor);
      if (twins.has_lent(tensor)) return tensor;
      check_stranger(tensor, is_written, is_index);
      leaves |= is_written && tensor.defined();
      return tensor;
    });
    if (value.isDevice() && value.toDevice().is_mps()) {
      value = twins.device();
    } else if (value.isStorage() && value.toStorage().device_type() == c10::kMPS) {
      value = twins.real_of(value.toStorage());
    } else if (value.isGenerator()) {
      at::Generator generator = value.toGenerator();
      TORCH_CHECK(generator.device().is_mps(), "Expected a 'mps' device type for generator but found '",
                  generator.device().type(), "'");
      value = generator.get<Generator>()->real;
    }
  }

  // Gives the type that the arguments had, if they all had one of 16 bits and now have 32.
  static std::optional<c10::ScalarType> widen(const c10::FunctionSchema& schema, IValue* arguments) {
    std::optional<c10::ScalarType> narrow;
    bool is_plain = true;
    for (size_t at = 0; at < schema.arguments().size(); ++at) {
      is_plain &= schema.arguments()[at].name() != "dtype" || arguments[at].isNone();
      if (!arguments[at].isTensor() || !arguments[at].toTensor().defined()) continue;
      if (const Tensor& tensor = arguments[at].toTensor(); tensor.is_floating_point())
        is_plain &= is_narrow(tensor) && tensor.scalar_type() == *(narrow = narrow.value_or(tensor.scalar_type()));
    }
    for (size_t at = 0; is_plain && narrow && at < schema.arguments().size(); ++at)
      map_tensors(arguments[at], [](const Tensor& each) { return is_narrow(each) ? each.to(c10::kFloat) : each; });
    return is_plain ? narrow : std::nullopt;
  }

 public:
  explicit Kernel(unsigned traits) : traits_(traits) {}

  void operator()(const c10::OperatorHandle& op, DispatchKeySet keys, torch::jit::Stack* stack) {
    TORCH_CHECK(is_plugged_in, "PyTorch is not linked with support for mps devices");
    // A view only changes sizes and strides, which is the same on every device.
    if (traits_ & VIEWS) return op.redispatchBoxed(DispatchKeySet(DispatchKey::CPU), stack);
    if (!(traits_ & ALLOCATES)) tell("catch_up");
    const c10::FunctionSchema& schema = op.schema();
    size_t first = stack->size() - schema.arguments().size();
    Twins twins;
    bool leaves = false;
    for (size_t at = first; at < stack->size(); ++at)
      to_real(schema.arguments()[at - first], (*stack)[at], twins, leaves);
    if (leaves || traits_ & WAITS) ReportedError::raise();

    auto narrow = traits_ & WIDENS ? widen(schema, stack->data() + first) : std::nullopt;
    std::optional<FlushingDenormals> flushing;
    if (traits_ & FLUSHES) flushing.emplace(twins.bytes >= LEAST_SHARED_BYTES);
    op.redispatchBoxed(keys.remove_backend(c10::BackendComponent::MPSBit) | backend_of(twins.device()), stack);
    flushing.reset();
    twins.write_back();

    for (size_t at = first; !leaves && at < stack->size(); ++at) {
      map_tensors((*stack)[at], [&](const Tensor& real) {
        if (!is_dense(real)) return is_sparse(real) ? twins.lend_sparse(real) : real;
        return twins.front_of(narrow && real.scalar_type() == c10::kFloat ? real.to(*narrow) : real);
      });
    }
    if (!(traits_ & ALLOCATES)) {
      ++operations_run;
      bytes_touched += twins.bytes;
    } else if (const Tensor& empty = stack->back().toTensor();
               *open_blocks && is_dense(empty) && twins.device().is_cpu()) {
      on_allocation(empty.storage().unsafeGetStorageImpl());
    }
  }
};

// A Mac has no kernel of `copy_` for "mps": the composite one knows the device. So a project's own kernel may hand a
// call on without its key. This goes over the composite one, which stays within reach as that of lazy tensors.
inline void copy(const c10::OperatorHandle& op, DispatchKeySet keys, torch::jit::Stack* stack) {
  if (!keys.has_backend(c10::BackendComponent::MPSBit))
    return op.redispatchBoxed(DispatchKeySet(DispatchKey::Lazy), stack);
  Kernel{MIXES}(op, keys | DispatchKeySet(DispatchKey::Dense), stack);
}

// For an operator with no kernel for "mps". To run a project's CPU code here would pass tests that a Mac fails.
inline void fall_back(const c10::OperatorHandle& op, DispatchKeySet keys, torch::jit::Stack* stack) {
  const char* wish = std::getenv("PYTORCH_ENABLE_MPS_FALLBACK");
  auto space = op.operator_name().getNamespace();
  TORCH_CHECK_NOT_IMPLEMENTED(
      space == "aten" || space == "torchvision" || (wish && std::strcmp(wish, "0")), "The operator '",
      op.operator_name(),
      "' is not currently implemented for the MPS device. PYTORCH_ENABLE_MPS_FALLBACK=1 runs it on the CPU.");
  Kernel(0)(op, keys, stack);
}

}  // namespace metalloid
