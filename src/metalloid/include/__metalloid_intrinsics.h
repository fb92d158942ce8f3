// The operations that the passes and back ends implement. The rest of the library is written in
// terms of these and of plain arithmetic. Arguments marked `fixed` must fold to constants.

enum __mtl_combiner : int {
  __mtl_sum, __mtl_product, __mtl_min, __mtl_max, __mtl_unsigned_min, __mtl_unsigned_max,
  __mtl_and, __mtl_or, __mtl_xor,
};

enum __mtl_scan : int { __mtl_reduce, __mtl_inclusive, __mtl_exclusive };

enum __mtl_atomic : int {
  __mtl_load, __mtl_store, __mtl_exchange, __mtl_compare_exchange,
  __mtl_fetch_add, __mtl_fetch_sub, __mtl_fetch_and, __mtl_fetch_or, __mtl_fetch_xor,
  __mtl_fetch_min, __mtl_fetch_max, __mtl_fetch_unsigned_min, __mtl_fetch_unsigned_max,
  __mtl_fetch_float_add, __mtl_fetch_float_min, __mtl_fetch_float_max,
};

// The element type in which both factors of a tile product are exact.
enum __mtl_precision : int { __mtl_float_factors, __mtl_half_factors, __mtl_bfloat_factors };

struct __mtl_tile_elements {
  float first, second;
};

extern "C" {

unsigned __mtl_simd_lane();
unsigned __mtl_simd_width();
// Whether the target lays cooperative tensors out in fragments of 16 x 16.
bool __mtl_has_fragments();
// Whether the back end lends threadgroup memory for the factors of products, and that memory.
bool __mtl_has_stage();
__mtl_threadgroup void* __mtl_stage(unsigned bytes);
// The threadgroup's position and size along a fixed axis, and the thread's index in it.
unsigned __mtl_group_id(int axis);
unsigned __mtl_group_size(int axis);
unsigned __mtl_thread_index();

// Flags, orders and scopes are the values of mem_flags, memory_order and thread_scope.
void __mtl_threadgroup_barrier(int flags);
void __mtl_simdgroup_barrier(int flags);
void __mtl_fence(int flags, int order, int scope);

// The `bits` of another lane of the SIMD-group. `lane` is taken modulo the width.
unsigned __mtl_shuffle(unsigned bits, unsigned lane);
// One bit for each active lane whose `vote` is true.
unsigned long __mtl_ballot(bool vote);
// Combines the active lanes of each quad, or of the whole SIMD-group. All but `value` are fixed.
float __mtl_combine_float(float value, __mtl_combiner, __mtl_scan, bool quad);
unsigned __mtl_combine_int(unsigned value, __mtl_combiner, __mtl_scan, bool quad);

// This lane's two elements of a * b + c, for 8x8 matrices in Apple's lane layout. The precision is fixed.
__mtl_tile_elements __mtl_tile_multiply(float a0, float a1, float b0, float b1, float c0, float c1,
                                        __mtl_precision);
// The whole threadgroup multiplies two factors, and leaves `height` rows of `width` + 8 floats in the stage, unless the back end
// declines. A factor runs if its rows go along the depth. All after the depth is fixed.
bool __mtl_block_product(__mtl_threadgroup float* stage, const __mtl_device void* left, int left_stride, int rows,
                         const __mtl_device void* right, int right_stride, int columns, int depth, __mtl_precision,
                         int height, int width, bool left_runs, bool right_runs, int simdgroups);
// Marks an operation that is defined only when all lanes of the SIMD-group take part.
void __mtl_needs_all_lanes();

// Each returns what the memory held before. The operation is fixed, and only
// __mtl_compare_exchange looks at `expected`. Floats travel as their bits. `order` is a
// memory_order, plus 8 times the mem_flags of the memories that it does not order.
unsigned char __mtl_atomic_8(const volatile void*, __mtl_atomic, unsigned char value, unsigned char expected,
                             int order);
unsigned __mtl_atomic_32(const volatile void*, __mtl_atomic, unsigned value, unsigned expected, int order);
unsigned long __mtl_atomic_64(const volatile void*, __mtl_atomic, unsigned long value, unsigned long expected,
                              int order);

// Reports a vector's or matrix's subscript that is out of range. The thread goes on.
void __mtl_bad_subscript(long index, long count);
// Reports a failed assertion. The thread goes on.
void __mtl_failed_assertion();
// Reports a breach of a rule in tensors/rules.h, with a number for the message. The thread goes on.
void __mtl_broken_rule(long rule, long culprit);
// Whether this is the checker's build.
bool __mtl_is_checked();
// Stands for a function constant that was given no value. It is an error if a call survives optimisation.
unsigned long __mtl_missing_constant(int index);
}
