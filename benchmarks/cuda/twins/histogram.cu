extern "C" __global__ void histogram(const unsigned char* data, unsigned* bins, unsigned n) {
    unsigned lid = threadIdx.x, gid = blockIdx.x * blockDim.x + lid, total = gridDim.x * blockDim.x;
    __shared__ unsigned counts[256];
    counts[lid] = 0;
    __syncthreads();
    for (unsigned i = gid; i < n; i += total)
        atomicAdd(&counts[data[i]], 1);
    __syncthreads();
    unsigned count = counts[lid];
    if (count > 0) atomicAdd(&bins[lid], count);
}
