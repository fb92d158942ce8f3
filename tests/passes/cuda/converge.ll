; All threads of the warp come to the ballot, and a mask says which of them take part.
; run: cuda resolve_calls measure_calls place_threads unify_exits lower_pointers cse_and_dce survey_calls converge
define void @kernel() {
entry:
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  %lane = call i32 @mtl.simd_lane()
  %is_low = icmp ult i32 %lane, 3
  br i1 %is_low, label %low, label %done
low:
  %votes = call i64 @mtl.ballot(i1 true)
  store i64 %votes, ptr addrspace(1) %y, align 8
  br label %done
done:
  ret void
}
