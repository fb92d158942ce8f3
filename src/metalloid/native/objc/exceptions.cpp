// @throw and @catch. An exception is one of C++, whose type information stands for a class of Objective-C.
#include <cxxabi.h>
#include <objc/message.h>
#include <unwind.h>

#include <exception>
#include <typeinfo>

extern "C" {
id objc_retain(id object);
void objc_release(id object);
__attribute__((visibility("hidden"), noreturn)) void fail_uncaught(id exception);
_Unwind_Reason_Code __gxx_personality_v0(int, _Unwind_Action, uint64_t, _Unwind_Exception *, _Unwind_Context *);
}

// Clang emits one of these for each class that a @catch names, with the table of virtual functions below.
// That has the layout of libc++abi's __shim_type_info.
struct ClassInfo : std::type_info {
  Class cls;  // Nil catches all objects.
  ~ClassInfo() override;
  virtual void unused1() const {}
  virtual void unused2() const {}
  virtual bool can_catch(const std::type_info *thrown, void *&caught) const;
};
ClassInfo::~ClassInfo() = default;

asm(".globl objc_ehtype_vtable\n.set objc_ehtype_vtable, _ZTV9ClassInfo");
extern "C" {
extern void *objc_ehtype_vtable[];
struct {
  void *vtable = objc_ehtype_vtable + 2;
  const char *name = "id";
  Class cls = Nil;
} any_object asm("OBJC_EHTYPE_id");
}
static auto *const object_type = reinterpret_cast<std::type_info *>(&any_object);

bool ClassInfo::can_catch(const std::type_info *thrown, void *&caught) const {
  if (thrown != object_type) return false;
  id object = *static_cast<id *>(caught);
  Class each = object_getClass(object);
  while (each && each != cls) each = class_getSuperclass(each);
  if (each == cls) caught = object;
  return each == cls;
}

static std::terminate_handler next_handler = std::set_terminate([] {
  if (__cxxabiv1::__cxa_current_exception_type() == object_type)
    fail_uncaught(*static_cast<id *>(__cxxabiv1::__cxa_current_primary_exception()));
  next_handler();
});

extern "C" {
void objc_exception_throw(id object) {
  auto *exception = static_cast<id *>(__cxxabiv1::__cxa_allocate_exception(sizeof(id)));
  *exception = objc_retain(object);
  __cxxabiv1::__cxa_throw(exception, object_type, [](void *ended) { objc_release(*static_cast<id *>(ended)); });
}

void *__cxa_begin_catch(void *exception) noexcept;
void *objc_begin_catch(void *exception) { return __cxa_begin_catch(exception); }
void objc_end_catch() { __cxxabiv1::__cxa_end_catch(); }
void objc_exception_rethrow() { __cxxabiv1::__cxa_rethrow(); }
void objc_terminate() { std::terminate(); }

_Unwind_Reason_Code __objc_personality_v0(int version, _Unwind_Action actions, uint64_t kind,
                                          _Unwind_Exception *exception, _Unwind_Context *context) {
  return __gxx_personality_v0(version, actions, kind, exception, context);
}
}
