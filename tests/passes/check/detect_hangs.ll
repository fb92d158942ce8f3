; The variable that decides the exit is compared with a saved copy, to see whether it repeats itself.
; run: checked mark_source lower_pointers watch detect_hangs
define void @kernel() {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %next = add i8 %i, 2
  %more = icmp ne i8 %next, 7
  br i1 %more, label %loop, label %done
done:
  ret void
}
