; The kernel counts the threads of its block on a board, and shows the store's addresses to the observer.
; run: profiled mark_library find_written survey add_counters
define void @kernel() {
entry:
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  store i32 1, ptr addrspace(1) %y, align 4
  ret void
}
