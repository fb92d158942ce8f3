; LLVM would fold the product with 1 away, and so its other factor is flushed first. A denormal constant becomes zero.
; run: cpu flush_denormals
define float @kernel(float %a) {
entry:
  %same = fmul float %a, 1.0
  %larger = call float @llvm.maxnum.f32(float %same, float 0x36A0000000000000)
  ret float %larger
}
