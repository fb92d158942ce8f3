; The two halves of each thread's pair are one load, with one guard.
; run: cpu place_threads unify_exits lower_pointers cse_and_dce find_uniformity group_accesses
define void @kernel() {
entry:
  %x = call ptr addrspace(1) @mtl.parameter(i32 0)
  %lane = call i32 @mtl.simd_lane()
  %i = zext i32 %lane to i64
  %first.at = getelementptr [2 x float], ptr addrspace(1) %x, i64 %i, i64 0
  %second.at = getelementptr [2 x float], ptr addrspace(1) %x, i64 %i, i64 1
  %first = load float, ptr addrspace(1) %first.at, align 4
  %second = load float, ptr addrspace(1) %second.at, align 4
  %sum = fadd float %first, %second
  store float %sum, ptr addrspace(1) %first.at, align 4
  ret void
}
