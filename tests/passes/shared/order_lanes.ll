; The first ballot stands between a store and a load, and keeps its order. The second has nothing to keep apart.
; run: cpu order_lanes drop_needless_orders
define i32 @kernel() {
entry:
  %y = call ptr addrspace(1) @mtl.parameter(i32 1)
  store i32 1, ptr addrspace(1) %y, align 4
  %first = call i64 @mtl.ballot(i1 true)
  %value = load i32, ptr addrspace(1) %y, align 4
  %second = call i64 @mtl.ballot(i1 true)
  ret i32 %value
}
