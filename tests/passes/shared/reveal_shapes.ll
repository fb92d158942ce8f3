; An `or` of bits that do not overlap is a sum, whose pattern the analysis can follow.
; run: cpu reveal_shapes
define i32 @kernel(i32 %i) {
entry:
  %even = shl i32 %i, 1
  %odd = or disjoint i32 %even, 1
  ret i32 %odd
}
