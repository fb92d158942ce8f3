// With -fmodules this stands before every file, and the modules that @import names are empty. Real ones would need
// modules for the C library too.
#if defined(__OBJC__) && !defined(__cplusplus)
#include <MetalKit/MetalKit.h>
#endif
