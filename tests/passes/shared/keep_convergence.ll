; `continue` and the loop's end pass one latch, so the lanes meet again before the next ballot.
; run: cpu keep_convergence
define void @kernel(i1 %skips, i1 %more) {
entry:
  br label %loop
loop:
  %votes = call i64 @mtl.ballot(i1 true)
  br i1 %skips, label %continue, label %rest
continue:
  br label %loop
rest:
  br i1 %more, label %loop, label %done
done:
  ret void
}
