; The callee is inlined and its variable leaves memory, but its product with 1 is not folded.
; run: cpu choose_inlining inline
define float @kernel(float %a) {
entry:
  %result = call float @scale(float %a, float 1.0)
  ret float %result
}
define float @scale(float %a, float %factor) {
entry:
  %variable = alloca float, align 4
  store float %a, ptr %variable, align 4
  %value = load float, ptr %variable, align 4
  %product = fmul float %value, %factor
  ret float %product
}
