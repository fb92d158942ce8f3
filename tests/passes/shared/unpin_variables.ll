; The pin goes, now that LLVM can no longer delete the store past the array's end.
; run: cpu unpin_variables
define void @kernel() {
entry:
  %array = alloca [2 x i32], align 4
  call void @mtl.pin(ptr %array)
  %past = getelementptr i32, ptr %array, i32 2
  store i32 1, ptr %past, align 4
  ret void
}
