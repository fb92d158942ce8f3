#error "tensors and the Metal Performance Primitives are not supported"
