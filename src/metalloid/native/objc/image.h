// What the compiler leaves for the runtime in a program or a shared library.
#pragma once

#define IMAGE_SECTIONS(X) \
  X(objc_selrefs) X(objc_protolist) X(objc_classlist) X(objc_catlist) X(objc_nlclslist) X(objc_nlcatlist) \
  X(metalloid_libraries)

struct section {
  void **start, **stop;
};

struct image {
#define FIELD(name) struct section name;
  IMAGE_SECTIONS(FIELD)
#undef FIELD
};
