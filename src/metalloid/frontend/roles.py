"""The attributes that say what a kernel's parameter is given."""

SLOT_COUNTS = {"buffer": 31, "threadgroup": 31, "texture": 128, "sampler": 16}
COORDINATES = frozenset(
    {"thread_position_in_grid", "thread_position_in_threadgroup", "threadgroup_position_in_grid"}
    | {"threads_per_grid", "threads_per_threadgroup", "dispatch_threads_per_threadgroup", "threadgroups_per_grid"}
)
COUNTS = frozenset(
    {"thread_index_in_threadgroup", "thread_index_in_simdgroup", "thread_index_in_quadgroup"}
    | {"simdgroup_index_in_threadgroup", "simdgroups_per_threadgroup", "dispatch_simdgroups_per_threadgroup"}
    | {"quadgroup_index_in_threadgroup", "quadgroups_per_threadgroup", "dispatch_quadgroups_per_threadgroup"}
    | {"threads_per_simdgroup", "thread_execution_width"}
)
ROLES = frozenset(SLOT_COUNTS) | COORDINATES | COUNTS | {"grid_origin", "grid_size"}

GRAPHICS_ROLES = frozenset(
    {"vertex_id", "instance_id", "base_vertex", "base_instance", "position", "color", "front_facing", "point_coord"}
    | {"sample_id", "sample_mask", "primitive_id", "patch_id", "position_in_patch", "payload", "attribute"}
)
"""Attributes that Metal knows, and refuses on a kernel's parameter. One that it does not know is only a warning."""
OTHER_ATTRIBUTES = frozenset({"function_constant", "raster_order_group", "stage_in", "user"})

UNKNOWN_NUMBER = -(1 << 62)
"""An attribute's argument that is no constant, or not yet. `__metalloid_language.h` mirrors it."""
