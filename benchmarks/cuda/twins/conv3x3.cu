extern "C" __global__ void conv3x3(const float* image, const float* __restrict__ weights, float* out, int width,
                                   int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float acc = 0.0f;
    for (int dy = -1; dy <= 1; dy++) {
        for (int dx = -1; dx <= 1; dx++) {
            int sx = min(max(x + dx, 0), width - 1);
            int sy = min(max(y + dy, 0), height - 1);
            acc += image[sy * width + sx] * weights[(dy + 1) * 3 + dx + 1];
        }
    }
    out[y * width + x] = acc;
}
