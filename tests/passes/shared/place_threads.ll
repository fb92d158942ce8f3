; A thread's position is its gang's origin plus its lane, and the lanes that have no thread go home.
; run: cpu place_threads
define void @kernel() {
entry:
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  %t = call i32 @mtl.local_id(i32 0)
  store i32 %t, ptr addrspace(1) %y, align 4
  ret void
}
