#pragma once

#include <objc/runtime.h>

// Each must be cast to the type of the method.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wincompatible-library-redeclaration"
__METALLOID_EXTERN void objc_msgSend(void);
#ifdef __x86_64__
__METALLOID_EXTERN void objc_msgSend_stret(void);
__METALLOID_EXTERN void objc_msgSend_fpret(void);
#endif
#pragma clang diagnostic pop
