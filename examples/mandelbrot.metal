#include <metal_stdlib>
using namespace metal;

constant uint max_steps [[function_constant(0)]];

struct View {
    float2 corner;
    float2 step;
    uint width;
};

// Counts the steps until each point escapes.
kernel void mandelbrot(device uint* steps [[buffer(0)]],
                       constant View& view [[buffer(1)]],
                       uint2 pixel [[thread_position_in_grid]]) {
    float2 c = view.corner + view.step * float2(pixel);
    float2 z = 0;
    uint count = 0;
    while (count < max_steps && dot(z, z) <= 4) {
        z = float2(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
        ++count;
    }
    steps[pixel.y * view.width + pixel.x] = count;
}
