// Everything that the library declares. It is precompiled once, and every kernel is compiled on top of it.
//
// Each standard header is read in two ways. When a user's file is preprocessed it gives macros and
// nothing else. Here, with __METALLOID_PRELUDE__ defined, it gives declarations, written in C++23 and
// not passed through the rewriter. Only macros whose names start with two underscores may outlive this file.
#define __METALLOID_PRELUDE__ 1

// On the nvptx64 triple the default address space, which stands for `thread`, contains the others.
#define __mtl_device __attribute__((address_space(1)))
#define __mtl_threadgroup __attribute__((address_space(3)))
#define __mtl_constant const __attribute__((address_space(4)))

// Library code is inlined and has no lines of its own, so that all it does is charged to the user's call.
#define __MTL_INLINE inline __attribute__((always_inline, nodebug))
// Written after a parameter list: this overload wins where it would otherwise tie.
#define __MTL_PREFERRED __attribute__((enable_if(true, "")))
// Ends Clang's attempt to fold a call, unless the language needs a constant. The IR's reader drops the assumption.
#define __MTL_DO_NOT_FOLD if !consteval { [[assume(false)]]; }

#define device __mtl_device
#define threadgroup __mtl_threadgroup
#define constant __mtl_constant
#define thread

#include "__metalloid_intrinsics.h"
#include <metal_stdlib>
#include "__metalloid_language.h"
#include "__metalloid_graphics.h"
#include "__metalloid_functions.h"

#undef device
#undef threadgroup
#undef constant
#undef thread
