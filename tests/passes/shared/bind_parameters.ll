; A new entry fetches the buffers and the thread's position, and calls the kernel with them.
; run: cpu bind_parameters
; parameters: device float* x, uint i [[thread_position_in_grid]]
define void @k(ptr addrspace(1) %x, i32 %i) {
entry:
  %at = getelementptr float, ptr addrspace(1) %x, i32 %i
  store float 1.0, ptr addrspace(1) %at, align 4
  ret void
}
