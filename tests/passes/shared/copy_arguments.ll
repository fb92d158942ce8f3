; The callee changes its own copy of a struct that is passed by value.
; run: cpu copy_arguments
define void @kernel(ptr %pair) {
entry:
  call void @clear(ptr byval({ i32, i32 }) align 4 %pair)
  ret void
}
define void @clear(ptr byval({ i32, i32 }) align 4 %pair) {
entry:
  store i32 0, ptr %pair, align 4
  ret void
}
