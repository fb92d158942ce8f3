; The load gets the value that its thread has just stored there.
; run: cuda lower_pointers cse_and_dce forward_stores
define i32 @kernel(i32 %value) {
entry:
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  store i32 %value, ptr addrspace(1) %y, align 4
  %again = load i32, ptr addrspace(1) %y, align 4
  ret i32 %again
}
