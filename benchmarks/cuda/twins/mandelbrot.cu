extern "C" __global__ void mandelbrot(unsigned* out, unsigned width, unsigned height, unsigned max_iter) {
    unsigned px = blockIdx.x * blockDim.x + threadIdx.x, py = blockIdx.y * blockDim.y + threadIdx.y;
    if (px >= width || py >= height) return;
    float cr = -2.0f + 3.0f * px / width;
    float ci = -1.5f + 3.0f * py / height;
    float zr = 0.0f, zi = 0.0f;
    unsigned i = 0;
    while (i < max_iter && zr * zr + zi * zi <= 4.0f) {
        float t = zr * zr - zi * zi + cr;
        zi = 2.0f * zr * zi + ci;
        zr = t;
        i++;
    }
    out[py * width + px] = i;
}
