extern "C" __global__ void reduce(const float* x, float* partial, unsigned n) {
    unsigned lid = threadIdx.x, group = blockIdx.x, size = blockDim.x, gid = group * size + lid;
    __shared__ float scratch[256];
    scratch[lid] = gid < n ? x[gid] : 0.0f;
    __syncthreads();
    for (unsigned s = size / 2; s > 0; s >>= 1) {
        if (lid < s) scratch[lid] += scratch[lid + s];
        __syncthreads();
    }
    if (lid == 0) partial[group] = scratch[0];
}
