; The GPU has an instruction for this function of the library.
; run: cuda use_native_functions
define float @kernel(float %a) {
entry:
  %power = call float @__mtl_fast_exp2(float %a)
  ret float %power
}
define float @__mtl_fast_exp2(float %a) {
entry:
  ret float %a
}
