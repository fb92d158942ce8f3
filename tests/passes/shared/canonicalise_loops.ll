; The loop gets a latch that only jumps back, and its result leaves through a phi.
; run: cpu canonicalise_loops
define i32 @kernel(i32 %count) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret i32 %next
}
