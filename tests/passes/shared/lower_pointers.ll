; Each pointer becomes an object and an offset. One that may lead into either of two buffers has an object that varies.
; run: cpu lower_pointers cse_and_dce
define void @kernel(i1 %which, i64 %i) {
entry:
  %x = call ptr addrspace(1) @mtl.parameter(i32 0)
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  %from = getelementptr i32, ptr addrspace(1) %y, i64 %i
  %value = load i32, ptr addrspace(1) %from, align 4
  %to = select i1 %which, ptr addrspace(1) %x, ptr addrspace(1) %from
  store i32 %value, ptr addrspace(1) %to, align 4
  ret void
}
