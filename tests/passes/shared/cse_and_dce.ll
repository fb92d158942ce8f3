; Constants are folded, the two sums are one, and the unused product goes.
; run: cpu cse_and_dce
define i32 @kernel(i32 %a) {
entry:
  %six = mul i32 2, 3
  %first = add i32 %a, %six
  %second = add i32 %a, 6
  %unused = mul i32 %a, %a
  %result = mul i32 %first, %second
  ret i32 %result
}
