"""Whole programs in the styles that people write, against NumPy."""

import numpy as np
import pytest

import metalloid
from metalloid import Texture
from tests.stdlib.harness import PRELUDE, kernel

RANDOM = np.random.default_rng(0)


def test_particles_of_an_app_that_also_draws_them():
    library = metalloid.compile(
        PRELUDE
        + """
        #import <simd/simd.h>
        typedef struct { vector_float3 position; packed_float3 velocity; half life; bool alive; } Particle;
        typedef struct { matrix_float3x3 spin; vector_float3 gravity; float step; uint count; } Uniforms;
        typedef enum { BufferIndexParticles = 2, BufferIndexUniforms = 0 } BufferIndex;
        struct Dot { float4 position [[position]]; float size [[point_size]]; };

        vertex Dot place(const device Particle* all [[buffer(BufferIndexParticles)]], uint id [[vertex_id]]) {
            return { .position = float4(all[id].position, 1), .size = 4 };
        }
        fragment half4 shade(float2 at [[point_coord]]) { if (length(at) > 0.5) discard_fragment(); return 1; }

        kernel void advance(device Particle* all [[buffer(BufferIndexParticles)]],
                            constant Uniforms& u [[buffer(BufferIndexUniforms)]], uint id [[thread_position_in_grid]]) {
            if (id >= u.count) return;
            device Particle& p = all[id];
            p.velocity += u.gravity * u.step;
            p.position = u.spin * p.position + p.velocity * u.step;
            if (p.position.y < 0) { p.position.y = -p.position.y; p.velocity.xz *= 0.5; }
            p.alive = (p.life -= u.step) > 0;
        }"""
    )
    assert library.names == ["advance"]
    advance = library.kernel("advance")
    particles = np.zeros(100, advance.parameters[1].dtype)
    particles["position"], particles["velocity"] = position, velocity = np.float32(RANDOM.normal(size=(2, 100, 3)))
    particles["life"] = life = np.arange(100) / 64
    spin = RANDOM.normal(size=(3, 3))
    advance({"spin": spin.T.tolist(), "gravity": (0, -8, 0), "step": 0.25, "count": 100}, particles, grid=128)

    velocity = velocity + np.array([0, -2, 0])
    position = position @ spin.T + velocity / 4
    velocity[position[:, 1] < 0, ::2] /= 2
    position[:, 1] = np.abs(position[:, 1])
    np.testing.assert_allclose(particles["position"], position, atol=1e-5)
    np.testing.assert_allclose(particles["velocity"], velocity, atol=1e-5)
    assert (particles["alive"] == (life > 0.25)).all()
    with pytest.raises(metalloid.LibraryError, match="rendering, which is not supported"):
        library.kernel("shade")


def test_an_edge_filter_on_a_tile_of_halves():
    edges = kernel("""
        constant half3 kLuma = half3(0.2126, 0.7152, 0.0722);
        constant half3x3 kSobel = half3x3(-1, -2, -1, 0, 0, 0, 1, 2, 1);
        kernel void k(texture2d<half, access::read> source [[texture(0)]], texture2d<half, access::write> target,
                      ushort2 at [[thread_position_in_grid]], ushort2 local [[thread_position_in_threadgroup]]) {
            threadgroup half tile[10][10];
            int2 size = int2(source.get_width(), source.get_height()), corner = int2(at - local) - 1;
            for (ushort i = local.y * 8 + local.x; i < 100; i += 64) {
                uint2 inside = uint2(clamp(corner + int2(i % 10, i / 10), 0, size - 1));
                tile[i / 10][i % 10] = dot(source.read(inside).rgb, kLuma);
            }
            threadgroup_barrier(mem_flags::mem_threadgroup);
            half2 slope = 0;
            for (int y = 0; y < 3; ++y)
                for (int x = 0; x < 3; ++x) slope += tile[local.y + y][local.x + x] * half2(kSobel[x][y], kSobel[y][x]);
            target.write(half4(half3(length(slope)), 1), at);
        }""")
    image, out = RANDOM.integers(0, 256, (21, 30, 4), np.uint8), np.zeros((21, 30, 4), np.uint8)
    edges(textures=[Texture(image, "bgra8Unorm"), out], threadgroups=(4, 3), threadgroup=(8, 8))

    luma = np.pad(image[..., 2::-1] / 255 @ [0.2126, 0.7152, 0.0722], 1, mode="edge")
    windows, sobel = np.lib.stride_tricks.sliding_window_view(luma, (3, 3)), np.outer([1, 2, 1], [-1, 0, 1])
    expected = np.hypot((windows * sobel).sum((2, 3)), (windows * sobel.T).sum((2, 3)))
    np.testing.assert_allclose(out[..., 1], 255 * np.minimum(expected, 1), atol=3)
    assert (out[..., 3] == 255).all()


def test_a_recursive_tracer_of_classes_and_operators():
    trace = kernel("""
        struct Ray {
            float3 origin, direction;
            float3 operator()(float t) const { return origin + t * direction; }
        };
        struct Sphere {
            packed_float3 centre; float radius;
            bool hit(const thread Ray& ray, thread float& nearest) constant {
                float3 d = ray.origin - centre;
                float b = dot(d, ray.direction), t = -b - sqrt(b * b - length_squared(d) + radius * radius);
                return t > 1e-3 && t < nearest ? nearest = t, true : false;
            }
        };
        float path(Ray ray, constant Sphere* spheres, int depth) {
            float nearest = INFINITY;
            constant Sphere* found = nullptr;
            for (constant Sphere* s = spheres; s != spheres + 2; ++s) if (s->hit(ray, nearest)) found = s;
            if (!found || depth == 0) return 0;
            float3 normal = normalize(ray(nearest) - found->centre);
            return nearest + path({ray(nearest), reflect(ray.direction, normal)}, spheres, depth - 1);
        }
        kernel void k(constant Sphere* spheres, const device packed_float3* directions, device float* lengths,
                      uint i [[thread_position_in_grid]]) {
            lengths[i] = path(Ray{0, directions[i]}, spheres, 3);
        }""")
    centres, directions = np.array([[0, 0, 3], [0, 0, -3]]), RANDOM.normal(size=(64, 3)) * 0.03 + [0, 0, 1]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    lengths = np.zeros(64, np.float32)
    trace([(centre.tolist(), 1) for centre in centres], np.float32(directions), lengths, grid=64)

    def path(origin, direction, depth):
        centre = centres[int(direction[2] < 0)]
        along = (centre - origin) @ direction
        spread = along**2 - np.sum((centre - origin) ** 2) + 1
        if depth == 0 or spread < 0 or along - spread**0.5 < 1e-3:
            return 0
        point = origin + (along - spread**0.5) * direction
        reflected = direction - 2 * ((point - centre) @ direction) * (point - centre)
        return along - spread**0.5 + path(point, reflected, depth - 1)

    np.testing.assert_allclose(lengths, [path(np.zeros(3), direction, 3) for direction in directions], rtol=1e-3)


def test_a_templated_norm_with_functors_and_function_constants():
    library = metalloid.compile(
        PRELUDE
        + r"""
        #define UNROLL _Pragma("clang loop unroll(full)")
        constant bool has_weight [[function_constant(20)]];
        struct Square { template <class T> float operator()(T x) const thread { return float(x) * float(x); } };

        template <class T, class Op, int Reads = 4>
        [[kernel]] void norm(const device T* x, const device T* weight [[function_constant(has_weight)]], device T* out,
                             uint row [[threadgroup_position_in_grid]], uint lid [[thread_position_in_threadgroup]],
                             uint size [[threads_per_threadgroup]], uint lane [[thread_index_in_simdgroup]],
                             uint group [[simdgroup_index_in_threadgroup]]) {
            threadgroup float sums[32];
            size_t start = (row * size_t(size) + lid) * Reads;
            auto values = *reinterpret_cast<const device vec<T, Reads>*>(x + start);
            float sum = 0;
            UNROLL for (int i = 0; i < Reads; ++i) sum += Op{}(values[i]);
            sums[group] = simd_sum(sum);
            threadgroup_barrier(mem_flags::mem_threadgroup);
            float scale = precise::rsqrt(simd_sum(lane < size / 32 ? sums[lane] : 0) / (size * Reads));
            UNROLL for (int i = 0; i < Reads; ++i)
                out[start + i] = static_cast<T>(values[i] * scale) * (has_weight ? weight[lid * Reads + i] : T(1));
        }
        #define INSTANTIATE(T) template [[host_name("norm_" #T)]] [[kernel]] decltype(norm<T, Square>) norm<T, Square>;
        INSTANTIATE(half) INSTANTIATE(bfloat)"""
    )
    x, weight = np.float16(RANDOM.normal(size=(3, 256))), np.float16(RANDOM.normal(size=256))
    expected, out = x / np.sqrt(np.mean(np.float64(x) ** 2, axis=1, keepdims=True)), np.zeros_like(x)
    library.kernel("norm_half", {"has_weight": True})(x, weight, out, threadgroups=3, threadgroup=64)
    np.testing.assert_allclose(out, expected * weight, rtol=2e-3, atol=1e-6)
    library.kernel("norm_half", {"has_weight": False})(x, out, threadgroups=3, threadgroup=64)
    np.testing.assert_allclose(out, expected, rtol=1e-3)
