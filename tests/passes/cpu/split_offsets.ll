; The pointer that the loop advances becomes its start plus the distance so far.
; run: cpu lower_pointers cse_and_dce split_offsets cse_and_dce
define void @kernel(i64 %row, i1 %more) {
entry:
  %x = call ptr addrspace(1) @mtl.parameter(i32 0)
  %start = getelementptr i8, ptr addrspace(1) %x, i64 %row
  br label %loop
loop:
  %at = phi ptr addrspace(1) [ %start, %entry ], [ %next, %loop ]
  store float 0.0, ptr addrspace(1) %at, align 4
  %next = getelementptr i8, ptr addrspace(1) %at, i64 4
  br i1 %more, label %loop, label %done
done:
  ret void
}
