#include <cfloat>

extern "C" __global__ void softmax(const float* x, float* y, unsigned cols) {
    unsigned row = blockIdx.x, lid = threadIdx.x, size = blockDim.x;
    __shared__ float scratch[256];
    const float* in = x + row * cols;
    float* out = y + row * cols;

    float top = -FLT_MAX;
    for (unsigned c = lid; c < cols; c += size) top = fmaxf(top, in[c]);
    scratch[lid] = top;
    __syncthreads();
    for (unsigned s = size / 2; s > 0; s >>= 1) {
        if (lid < s) scratch[lid] = fmaxf(scratch[lid], scratch[lid + s]);
        __syncthreads();
    }
    top = scratch[0];
    __syncthreads();

    float sum = 0.0f;
    for (unsigned c = lid; c < cols; c += size) {
        float e = expf(in[c] - top);
        out[c] = e;
        sum += e;
    }
    scratch[lid] = sum;
    __syncthreads();
    for (unsigned s = size / 2; s > 0; s >>= 1) {
        if (lid < s) scratch[lid] += scratch[lid + s];
        __syncthreads();
    }

    float inv = 1.0f / scratch[0];
    for (unsigned c = lid; c < cols; c += size) out[c] *= inv;
}
