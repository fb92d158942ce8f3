#define TILE 16

extern "C" __global__ void matmul(const float* a, const float* b, float* c, unsigned n) {
    unsigned tx = threadIdx.x, ty = threadIdx.y;
    unsigned col = blockIdx.x * blockDim.x + tx, row = blockIdx.y * blockDim.y + ty;
    __shared__ float ta[TILE][TILE];
    __shared__ float tb[TILE][TILE];
    float acc = 0.0f;
    for (unsigned t = 0; t < n; t += TILE) {
        ta[ty][tx] = a[row * n + t + tx];
        tb[ty][tx] = b[(t + ty) * n + col];
        __syncthreads();
        for (unsigned k = 0; k < TILE; k++) acc += ta[ty][k] * tb[k][tx];
        __syncthreads();
    }
    c[row * n + col] = acc;
}
