; Four bytes that are aligned to two are loaded in halves.
; run: cuda split_unaligned
define i32 @kernel(ptr addrspace(1) %packed) {
entry:
  %value = load i32, ptr addrspace(1) %packed, align 2
  ret i32 %value
}
