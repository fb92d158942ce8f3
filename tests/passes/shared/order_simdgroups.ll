; All SIMD-groups read the shared array before the first of them writes it again.
; run: cpu order_simdgroups
@shared = internal addrspace(3) global [32 x float] undef, align 4
define void @kernel() {
entry:
  %lane = call i32 @mtl.simd_lane()
  %at = getelementptr float, ptr addrspace(3) @shared, i32 %lane
  call void @mtl.threadgroup_barrier(i32 2)
  %part = load float, ptr addrspace(3) %at, align 4
  %total = call float @mtl.combine(float %part, i32 0, i32 0, i1 false)
  store float %total, ptr addrspace(3) @shared, align 4
  call void @mtl.threadgroup_barrier(i32 2)
  ret void
}
