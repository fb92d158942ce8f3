; An edge that no lane takes puts the early exit before the way to the barrier.
; run: cpu place_threads unify_exits lower_pointers cse_and_dce order_early_exits
define void @kernel() {
entry:
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  %lane = call i32 @mtl.simd_lane()
  %stays = icmp ne i32 %lane, 0
  br i1 %stays, label %stay, label %leave
stay:
  call void @mtl.threadgroup_barrier(i32 1)
  ret void
leave:
  store i32 1, ptr addrspace(1) %y, align 4
  ret void
}
