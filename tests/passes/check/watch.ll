; The checker is told of the barrier by an event.
; run: checked mark_source lower_pointers cse_and_dce watch
define void @kernel() {
entry:
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  store i32 1, ptr addrspace(1) %y, align 4
  call void @mtl.threadgroup_barrier(i32 1)
  ret void
}
