; Arguments and results pass through numbered slots.
; run: cpu lower_calls
define void @kernel() {
entry:
  %result = call i32 @twice(i32 21)
  ret void
}
define i32 @twice(i32 %a) {
entry:
  %sum = add i32 %a, %a
  ret i32 %sum
}
