"""The cost of a kernel's call through each drop-in, beside the host's own operation on the CPU."""

import time

import metalloid

SIZES = {"small": 64, "large": 1 << 22}
ROUNDS = 200


def least_microseconds(*functions, calls):
    """They take turns, so that a busy machine slows them alike."""
    best = [float("inf")] * len(functions)
    for _ in range(ROUNDS):
        for at, function in enumerate(functions):
            start = time.perf_counter()
            for _ in range(calls):
                function()
            best[at] = min(best[at], 1e6 * (time.perf_counter() - start) / calls)
    return best


def torch_calls(size):
    import torch

    add = torch.mps.compile_shader("""
        kernel void add(device float* y, const device float* a, const device float* b,
                        uint i [[thread_position_in_grid]]) {
            y[i] = a[i] + b[i];
        }
    """).add
    on_cpu = [torch.ones(size) for _ in range(3)]
    y, a, b = (each.to("mps") for each in on_cpu)

    def own():
        torch.add(on_cpu[1], on_cpu[2], out=on_cpu[0])

    yield "PyTorch, a kernel", lambda: add(y, a, b), own
    yield 'PyTorch, its own on "mps"', lambda: torch.add(a, b, out=y), own


def mlx_calls(size):
    import mlx.core as mx

    add = mx.fast.metal_kernel("add", ["a", "b"], ["y"], "uint i = thread_position_in_grid.x; y[i] = a[i] + b[i];")
    mx.eval(a := mx.ones(size), b := mx.ones(size))
    sizes = {"output_shapes": [(size,)], "grid": (size, 1, 1), "threadgroup": (256, 1, 1)}
    with metalloid.compat.disabled():
        own = mx.add
    yield (
        "MLX, a kernel",
        lambda: mx.eval(add(inputs=[a, b], output_dtypes=[mx.float32], **sizes)),
        lambda: mx.eval(own(a, b)),
    )
    yield "MLX, its own on the GPU", lambda: mx.eval(mx.add(a, b)), lambda: mx.eval(own(a, b))


def main():
    metalloid.compat.install()
    print(f"{'adding two arrays of floats':40}{'drop-in':>10}{'CPU':>10}{'more':>10}  (microseconds)")
    for calls in torch_calls, mlx_calls:
        for label, size in SIZES.items():
            for name, ours, own in calls(size):
                first, second = least_microseconds(ours, own, calls=20 if label == "small" else 1)
                print(f"{f'{name}, {label}':40}{first:10.1f}{second:10.1f}{first - second:10.1f}")


if __name__ == "__main__":
    main()
