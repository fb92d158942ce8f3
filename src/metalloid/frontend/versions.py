"""What each version of the language added, so that a source for an older one is refused as it would be on a Mac."""

from functools import cache

from metalloid.frontend.options import NEWEST_STANDARD
from metalloid.frontend.tokens import SourceError, Tokens

_REDUCTIONS: tuple[str, ...] = ("sum", "product", "min", "max", "and", "or", "xor", "prefix_exclusive_sum")
_REDUCTIONS += ("prefix_inclusive_sum", "prefix_exclusive_product", "prefix_inclusive_product")
_NAMES = {
    120: "extract_bits insert_bits read_write is_function_constant_defined",
    200: "uniform make_uniform simd_broadcast simd_shuffle simd_shuffle_up simd_shuffle_down simd_shuffle_xor",
    210: "texture_buffer max3 min3 median3 fmax3 fmin3 mad24 mul24 simd_all simd_any simd_ballot simd_vote "
    "simd_active_threads_mask simd_broadcast_first simd_is_first simd_shuffle_rotate_up simd_shuffle_rotate_down "
    + " ".join(f"simd_{name}" for name in _REDUCTIONS),
    220: "ulong int64_t uint64_t long2 long3 long4 ulong2 ulong3 ulong4",
    230: "simdgroup_matrix simdgroup_float8x8 simdgroup_half8x8 visible_function_table",
    240: "atomic_bool atomic_ulong simd_shuffle_and_fill_up simd_shuffle_and_fill_down atomic_min_explicit "
    "atomic_max_explicit",
    300: "atomic_float",
    310: "bfloat bfloat2 bfloat3 bfloat4 packed_bfloat2 packed_bfloat3 packed_bfloat4 simdgroup_bfloat8x8 nextafter",
    320: "os_log os_log_default atomic_thread_fence thread_scope thread_scope_thread thread_scope_simdgroup "
    "thread_scope_threadgroup thread_scope_device memory_coherence memory_coherence_device "
    "memory_coherence_threadgroup memory_order_seq_cst",
    400: "pack_float_to_snorm10a2 pack_half_to_snorm10a2 unpack_snorm10a2_to_float unpack_snorm10a2_to_half "
    "packed_numeric_type",
    410: "memory_order_acquire memory_order_release memory_order_acq_rel interleave deinterleave block_read "
    "sparse_block_read pack unpack",
}
_ATTRIBUTES = {"function_constant": 120, "host_name": 220, "kernel": 230, "visible": 230, "stitchable": 240}
_ATTRIBUTES |= {"required_threads_per_threadgroup": 400, "user_annotation": 400}

GENERIC_METHODS = 410
"""From here on, a method with no address space works on device and threadgroup objects too."""


def version_of(standard: str | None) -> int:
    """As `__METAL_VERSION__` gives it."""
    standard = standard or NEWEST_STANDARD
    return int(standard[-3] + standard[-1]) * 10


@cache
def later_names(version: int) -> dict[str, int]:
    """The library's names that this version lacks, and that a source may therefore use for its own things."""
    return {name: since for since, names in _NAMES.items() if since > version for name in names.split()}


def needs(feature: str, since: int) -> str:
    return f"{feature} needs Metal {since // 100}.{since // 10 % 10} or later"


def require(version: int, since: int, token: int, feature: str) -> None:
    if version < since:
        raise SourceError(token, needs(feature, since))


def check_attribute(version: int, name: str, token: int) -> None:
    require(version, _ATTRIBUTES.get(name, 0), token, f"[[{name}]]")


def check_lambda(version: int, tokens: Tokens, bracket: int) -> None:
    texts = tokens.texts
    is_subscript = texts[bracket - 1] != "return" and (tokens.is_name(bracket - 1) or texts[bracket - 1] in ")]>")
    if not is_subscript and texts[tokens.after(bracket)] in ("(", "{"):
        require(version, 320, bracket, "a lambda")
