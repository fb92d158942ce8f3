; The value of `constant uint& n` needs no guard.
; run: cpu lower_pointers cse_and_dce fetch_arguments
define i32 @kernel() {
entry:
  %reference = call ptr addrspace(2) @mtl.parameter(i32 2)
  %n = load i32, ptr addrspace(2) %reference, align 4
  ret i32 %n
}
