; A loop with no known bound looks out for a timeout in each iteration.
; run: cpu lower_pointers canonicalise_loops insert_waits
define void @kernel(i32 %start) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %start, %entry ], [ %next, %loop ]
  %next = mul i32 %i, 3
  %more = icmp ne i32 %next, 1
  br i1 %more, label %loop, label %done
done:
  ret void
}
