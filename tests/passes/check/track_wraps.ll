; A product that reaches an address is tested for overflow.
; run: checked mark_source lower_pointers cse_and_dce watch track_wraps
define void @kernel() {
entry:
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  %row = load i32, ptr addrspace(1) %y, align 4
  %index = mul i32 %row, 70000
  %wide = zext i32 %index to i64
  %at = getelementptr i32, ptr addrspace(1) %y, i64 %wide
  store i32 0, ptr addrspace(1) %at, align 4
  ret void
}
