; Two returns become one.
; run: cpu unify_exits
define i32 @kernel(i1 %early) {
entry:
  br i1 %early, label %first, label %second
first:
  ret i32 1
second:
  ret i32 2
}
