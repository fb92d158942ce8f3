; A shift takes its count modulo the width, and a division by zero or of the lowest number by -1 cannot trap.
; run: cpu define_poison
define i32 @kernel(i32 %a, i32 %b) {
entry:
  %shifted = shl i32 %a, %b
  %quotient = sdiv i32 %shifted, %b
  ret i32 %quotient
}
