; The product that only the sum uses is fused into it. The one with a second use is not.
; run: cpu find_runs contract
define float @kernel(float %a, float %b) {
entry:
  %once = fmul contract float %a, %b
  %sum = fadd contract float %once, %a
  %twice = fmul contract float %sum, %b
  %second = fadd contract float %twice, %a
  %result = fdiv float %second, %twice
  ret float %result
}
