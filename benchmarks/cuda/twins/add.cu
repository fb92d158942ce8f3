extern "C" __global__ void add(const float* a, const float* b, float* out, unsigned rows, unsigned cols) {
    unsigned c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;
    if (c >= cols || r >= rows) return;
    out[r * cols + c] = a[r * cols + c] + b[c];
}
