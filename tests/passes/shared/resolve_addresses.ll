; A pointer that is made by adding to another's address keeps that one's object.
; run: cpu resolve_addresses
define void @kernel() {
entry:
  %x = call ptr addrspace(1) @mtl.parameter(i32 0)
  %address = ptrtoint ptr addrspace(1) %x to i64
  %further = add i64 %address, 16
  %pointer = inttoptr i64 %further to ptr addrspace(1)
  store float 1.0, ptr addrspace(1) %pointer, align 4
  ret void
}
