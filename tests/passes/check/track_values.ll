; A quotient is undefined if its divisor is zero. That taint is computed beside it, and reported when it is stored.
; run: checked mark_source lower_pointers cse_and_dce watch track_values drop_markers cse_and_dce
define void @kernel() {
entry:
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  %divisor = load i32, ptr addrspace(1) %y, align 4
  %quotient = udiv i32 100, %divisor
  store i32 %quotient, ptr addrspace(1) %y, align 4
  ret void
}
