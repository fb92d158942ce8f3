; A read of a buffer leaves the loop that writes only thread memory, and serves the one after it, but not after a store.
; run: cpu lower_pointers cse_and_dce reuse_loads
define void @kernel(i64 %at, i32 %end) {
entry:
  %own = alloca [8 x float], align 4
  %x = call ptr addrspace(1) @mtl.parameter(i32 0)
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  %element = getelementptr float, ptr addrspace(1) %x, i64 %at
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %loop ]
  %steady = load float, ptr addrspace(1) %element, align 4
  %sum = load float, ptr %own, align 4
  %more = fadd float %sum, %steady
  store float %more, ptr %own, align 4
  %next = add i32 %count, 1
  %again = icmp ult i32 %next, %end
  br i1 %again, label %loop, label %done
done:
  %same = load float, ptr addrspace(1) %element, align 4
  store float %same, ptr addrspace(1) %y, align 4
  %fresh = load float, ptr addrspace(1) %element, align 4
  store float %fresh, ptr %own, align 4
  ret void
}
