; An iteration does not read again what the test before it has read.
; run: cpu lower_pointers cse_and_dce reuse_loads
define i32 @kernel(i32 %start) {
entry:
  %parent = call ptr addrspace(1) @mtl.parameter(i32 0)
  %own = getelementptr i32, ptr addrspace(1) %parent, i32 %start
  %first = load i32, ptr addrspace(1) %own, align 4
  %is.root = icmp eq i32 %first, %start
  br i1 %is.root, label %done, label %loop
loop:
  %node = phi i32 [ %start, %entry ], [ %above, %loop ]
  %here = getelementptr i32, ptr addrspace(1) %parent, i32 %node
  %above = load i32, ptr addrspace(1) %here, align 4
  %there = getelementptr i32, ptr addrspace(1) %parent, i32 %above
  %further = load i32, ptr addrspace(1) %there, align 4
  %has.ended = icmp eq i32 %further, %above
  br i1 %has.ended, label %done, label %loop
done:
  %root = phi i32 [ %start, %entry ], [ %above, %loop ]
  ret i32 %root
}
