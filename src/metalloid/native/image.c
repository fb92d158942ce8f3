// Linked into every program and shared library: tells the runtime where the linker put that image's classes.
#include "objc/image.h"

#define DECLARE(name) extern __attribute__((weak, visibility("hidden"))) void *__start_##name[], *__stop_##name[];
#define BOUNDS(name) .name = {__start_##name, __stop_##name},
IMAGE_SECTIONS(DECLARE)

// It is weak, so that a program in plain C does not come to depend on the runtime.
extern __attribute__((weak)) void metalloid_load_image(const struct image *);

__attribute__((constructor(101))) static void load(void) {
  static const struct image image = {IMAGE_SECTIONS(BOUNDS)};
  if (metalloid_load_image) metalloid_load_image(&image);
}

// Marks the image as the user's, so that reports name its lines.
__asm__(".section .metalloid, \"\"\n.byte 1\n.previous");
