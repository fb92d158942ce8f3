; The loaded value is saved in the gang's frame, because other gangs run before this one passes the barrier.
; run: cpu lower_pointers cse_and_dce find_uniformity linearise suspend
define void @kernel() {
entry:
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  %value = load i32, ptr addrspace(1) %y, align 4
  call void @mtl.threadgroup_barrier(i32 1)
  store i32 %value, ptr addrspace(1) %y, align 4
  ret void
}
