; A cycle with two ways in gets one header, which sends each thread on to where it was going.
; run: cpu make_reducible
define void @kernel(i1 %skip, i1 %more) {
entry:
  br i1 %skip, label %second, label %first
first:
  br label %second
second:
  br i1 %more, label %first, label %done
done:
  ret void
}
