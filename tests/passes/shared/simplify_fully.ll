; The loop is unrolled and the array leaves memory.
; run: cpu simplify_fully
define i32 @kernel(i32 %a) {
entry:
  %array = alloca [2 x i32], align 4
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr [2 x i32], ptr %array, i32 0, i32 %i
  %value = add i32 %a, %i
  store i32 %value, ptr %at, align 4
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 2
  br i1 %more, label %loop, label %done
done:
  %second = getelementptr [2 x i32], ptr %array, i32 0, i32 1
  %result = load i32, ptr %second, align 4
  ret i32 %result
}
