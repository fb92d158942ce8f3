// Multiplies SIMD-group matrices. Each run of 8 lanes holds a 4x4 quadrant of one, row by row.

typedef float Row __attribute__((ext_vector_type(4)));
typedef float Quadrant __attribute__((ext_vector_type(16)));
typedef Quadrant Tile[2][2];  // by half of the rows, and half of the columns

#define COLUMN(quadrant, k) \
    __builtin_shufflevector(quadrant, quadrant, k, k, k, k, k + 4, k + 4, k + 4, k + 4, k + 8, k + 8, k + 8, k + 8, \
                            k + 12, k + 12, k + 12, k + 12)

// Adds the products of column k of a's quadrants and row k of b's.
#define STEP(k)                                                                         \
    _Pragma("unroll") for (int part = 0; part < 4; part++) {                            \
        Row row = ((const Row *)&b[half][part % 2])[k];                                 \
        Quadrant *to = &sum[part / 2][part % 2];                                        \
        *to = __builtin_elementwise_fma(COLUMN(a[part / 2][half], k), row.xyzwxyzwxyzwxyzw, *to); \
    }

// c += a * b
[[clang::min_vector_width(512)]] void mtl_tile_accumulate(Tile c, const Tile a, const Tile b) {
    Tile sum;
    __builtin_memcpy(sum, c, sizeof sum);
#pragma unroll
    for (int half = 0; half < 2; half++) {
        STEP(0) STEP(1) STEP(2) STEP(3)
    }
    __builtin_memcpy(c, sum, sizeof sum);
}
