; A small function is inlined, and one that calls itself is not.
; run: cpu choose_inlining
define void @kernel() {
entry:
  call void @small()
  call void @recursive()
  ret void
}
define void @small() {
entry:
  ret void
}
define void @recursive() {
entry:
  call void @recursive()
  ret void
}
