; A product of bfloats is computed in float, and rounded back.
; run: cuda widen_bfloat
define bfloat @kernel(bfloat %a, bfloat %b) {
entry:
  %product = fmul bfloat %a, %b
  ret bfloat %product
}
