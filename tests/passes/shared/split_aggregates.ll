; A struct is loaded, chosen and stored member by member.
; run: cpu split_aggregates
define void @kernel(ptr %pair, i1 %keep) {
entry:
  %old = load { i32, float }, ptr %pair, align 4
  %new = select i1 %keep, { i32, float } %old, { i32, float } zeroinitializer
  store { i32, float } %new, ptr %pair, align 4
  ret void
}
