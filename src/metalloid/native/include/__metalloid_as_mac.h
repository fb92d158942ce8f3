// Stands for -D__APPLE__. The C++ library's headers that ask about it must see the true answer, so they come first.
#ifdef __cplusplus
#include <atomic>
#include <locale>
#include <random>
#endif
#define __APPLE__ 1
