// Makes "mps" a device to a build of PyTorch that has none. `device.py` calls these functions.
#include "operators.h"

using namespace metalloid;

#define EXPORTED extern "C" __attribute__((visibility("default")))

// Registrations last as long as the process, so their handles are never destroyed.
static auto& registrations = *new std::vector<c10::RegistrationHandleRAII>;

// `traits_of` is asked about each operator of PyTorch's own. It gives -1 for one that needs no kernel.
EXPORTED void register_device(bool with_cuda, const ssize_t* blocks, void (*allocated)(c10::StorageImpl*),
                              decltype(on_request) requested, int (*traits_of)(const char* name, bool has_cpu_kernel)) {
  has_cuda = with_cuda, open_blocks = blocks, on_allocation = allocated, on_request = requested;
  c10::impl::registerDeviceGuard(c10::kMPS, new Guard);
  c10::SetAllocator(c10::kMPS, memory);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (DispatchKey key : {DispatchKey::MPS, DispatchKey::SparseMPS, DispatchKey::SparseCsrMPS})
    registrations.push_back(
        dispatcher.registerFallback(key, c10::KernelFunction::makeFromBoxedFunction<fall_back>(), "metalloid"));
  auto add = [&](const c10::OperatorName& name, DispatchKey key, c10::KernelFunction kernel) {
    registrations.push_back(dispatcher.registerImpl(name, key, kernel, std::nullopt, nullptr, "metalloid"));
  };
  add({"aten::copy_", ""}, DispatchKey::CompositeExplicitAutogradNonFunctional,
      c10::KernelFunction::makeFromBoxedFunction<copy>());
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    auto op = dispatcher.findSchema(name);
    if (!op || name.getNamespace() != "aten") continue;
    if (op->hasKernelForDispatchKey(DispatchKey::SparseCPU) && !op->hasKernelForDispatchKey(DispatchKey::SparseMPS)) {
      auto kernel = std::make_unique<Kernel>(MIXES);
      add(name, DispatchKey::SparseMPS, c10::KernelFunction::makeFromBoxedFunctor(std::move(kernel)));
    }
    if (op->hasKernelForDispatchKey(DispatchKey::MPS)) continue;  // A project has come first.
    if (int traits = traits_of(c10::toString(name).c_str(), op->hasKernelForDispatchKey(DispatchKey::CPU)); traits >= 0)
      add(name, DispatchKey::MPS, c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(traits)));
  }
}

EXPORTED void plug_in(bool is_wanted) {
  if (std::exchange(is_plugged_in, is_wanted) != is_wanted) exchange_hooks();
}

// Gives the earlier choice.
EXPORTED int choose_accelerator(bool is_cuda) { return std::exchange(is_cuda_the_accelerator, is_cuda); }

static void move_to(TensorImpl* tensor, Storage storage) {
  tensor->_change_backend_component_keys(storage.device());
  bool was_allowed = tensor->allow_tensor_metadata_change();
  tensor->set_allow_tensor_metadata_change(true);
  tensor->set_storage_keep_dtype(std::move(storage));
  tensor->set_allow_tensor_metadata_change(was_allowed);
}

// Makes a tensor one of the real device, and leaves its views where they are.
EXPORTED void look_behind(TensorImpl* tensor) { move_to(tensor, Memory::behind(tensor->storage())); }

// Puts a tensor and its storage on the real device, or back on "mps". No byte moves.
EXPORTED void relabel(TensorImpl* tensor, bool to_mps) {
  Storage storage = tensor->storage();
  if (bool is_mps = storage.device_type() == c10::kMPS; is_mps && !to_mps) {
    Storage real = Memory::behind(storage);
    if (!real.allocator()) return;
    storage.set_data_ptr_noswap(borrow(real, real.device()));
    storage.unsafeGetStorageImpl()->set_allocator(real.allocator());
  } else if (!is_mps && to_mps) {
    auto* lender = storage.data_ptr().cast_context<Storage>(let_go);  // There is none if it has been resized.
    Storage real =
        lender ? *lender : make_storage(storage.nbytes(), std::move(storage.mutable_data_ptr()), storage.allocator());
    storage.set_data_ptr_noswap(Memory::front_of(real));
    storage.unsafeGetStorageImpl()->set_allocator(memory);
  }
  move_to(tensor, storage);
}

// Extensions call this one.
EXPORTED void* ask_stream(const char* request, c10::StorageImpl* storage) { return ask(request, storage); }

EXPORTED void report_error(const char* message) { ReportedError::keep(message); }
EXPORTED int64_t allocated_bytes() { return Memory::bytes().current; }
EXPORTED int64_t allocated_blocks() { return Memory::blocks().current; }
EXPORTED uint64_t count_operations() { return operations_run; }
EXPORTED uint64_t count_bytes() { return bytes_touched; }
