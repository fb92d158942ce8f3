; A copy of 12 bytes becomes loads and stores of words.
; run: cpu expand_memory
define void @kernel(ptr %to, ptr %from) {
entry:
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %to, ptr align 4 %from, i64 12, i1 false)
  ret void
}
