; The branch on which the lanes differ becomes a mask, which the store takes as its last operand.
; run: cpu place_threads lower_pointers cse_and_dce find_uniformity linearise
define void @kernel() {
entry:
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  %lane = call i32 @mtl.simd_lane()
  %is_first = icmp eq i32 %lane, 0
  br i1 %is_first, label %first, label %done
first:
  store i32 1, ptr addrspace(1) %y, align 4
  br label %done
done:
  ret void
}
