; A call through a pointer becomes a choice among the functions that it could lead to.
; run: cpu resolve_calls
define i32 @kernel(i1 %which) {
entry:
  %callee = select i1 %which, ptr @one, ptr @two
  %result = call i32 %callee()
  ret i32 %result
}
define i32 @one() {
entry:
  ret i32 1
}
define i32 @two() {
entry:
  ret i32 2
}
