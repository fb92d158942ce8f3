; What generated code calls on its rare paths. `abi.py` declares the types Status, Record and Request.
;
; A kernel is given the registers that it holds at a call plus those of the callee, and more registers mean fewer
; threads at once. So a fault is no call, and a move takes its arguments in a request in thread memory, and
; reads each of them only where it is used.
;
; In a loop, a fault and a poll are small calls. NVIDIA's compiler takes a loop with a volatile load or an atomic for one
; that may be waiting: the threads that have left such a loop do not wait for the others, and the warp falls apart.

%Access = type { i64, i32, i16, i8, i8 }
%Local = type { ptr, ptr, i64, i32 }

define void @mtl_raise_alarm(ptr addrspace(1) %status) alwaysinline {
  %alarm = load ptr addrspace(1), ptr addrspace(1) %status
  store volatile i32 1, ptr addrspace(1) %alarm
  ret void
}

; Counts a fault. The example with the lowest offset is kept, since it lies just past the object's end.
define void @mtl_fault(ptr addrspace(1) %status, i32 %site, i32 %object, i64 %offset, i64 %limit) alwaysinline {
entry:
  %record = getelementptr %Status, ptr addrspace(1) %status, i32 0, i32 4, i32 %site
  %offset.out = getelementptr %Record, ptr addrspace(1) %record, i32 0, i32 1
  %limit.out = getelementptr %Record, ptr addrspace(1) %record, i32 0, i32 2
  %object.out = getelementptr %Record, ptr addrspace(1) %record, i32 0, i32 3
  %inverted = xor i64 %offset, -1
  %best = atomicrmw umax ptr addrspace(1) %offset.out, i64 %inverted syncscope("device") monotonic
  %count = atomicrmw add ptr addrspace(1) %record, i64 1 syncscope("device") monotonic
  %is.better = icmp ugt i64 %inverted, %best
  %is.first = icmp eq i64 %best, 0
  %is.news = or i1 %is.better, %is.first
  br i1 %is.news, label %example, label %done
example:
  store i64 %limit, ptr addrspace(1) %limit.out
  store i32 %object, ptr addrspace(1) %object.out
  call void @mtl_raise_alarm(ptr addrspace(1) %status)
  br label %done
done:
  ret void
}

define void @mtl_fault_in_loop(ptr addrspace(1) %status, i32 %site, i32 %object, i64 %offset, i64 %limit) noinline cold {
  call void @mtl_fault(ptr addrspace(1) %status, i32 %site, i32 %object, i64 %offset, i64 %limit)
  ret void
}

; Checks the accesses that the table lists, and moves their bytes to or from the end of the request.
; `emit/slow_path.py` describes the table.
define void @mtl_move(ptr addrspace(5) %request) noinline cold {
entry:
  %limit.in = getelementptr %Request, ptr addrspace(5) %request, i32 0, i32 1
  %object.in = getelementptr %Request, ptr addrspace(5) %request, i32 0, i32 2
  %site.in = getelementptr %Request, ptr addrspace(5) %request, i32 0, i32 3
  %offset.in = getelementptr %Request, ptr addrspace(5) %request, i32 0, i32 4
  %base.in = getelementptr %Request, ptr addrspace(5) %request, i32 0, i32 5
  %row.in = getelementptr %Request, ptr addrspace(5) %request, i32 0, i32 6
  %position.in = getelementptr %Request, ptr addrspace(5) %request, i32 0, i32 7
  br label %locate
locate:
  %row = load volatile ptr addrspace(1), ptr addrspace(5) %row.in
  %site.at = getelementptr %Access, ptr addrspace(1) %row, i32 0, i32 1
  %place.at = getelementptr %Access, ptr addrspace(1) %row, i32 0, i32 2
  %size.at = getelementptr %Access, ptr addrspace(1) %row, i32 0, i32 3
  %flags.at = getelementptr %Access, ptr addrspace(1) %row, i32 0, i32 4
  %flags = load i8, ptr addrspace(1) %flags.at
  %writes = trunc i8 %flags to i1
  %address.flag = and i8 %flags, 2
  %is.address = icmp ne i8 %address.flag, 0
  %is.last = icmp uge i8 %flags, 4
  %distance = load i64, ptr addrspace(1) %row
  %position = load volatile i64, ptr addrspace(5) %position.in
  %target = add i64 %position, %distance
  br i1 %is.address, label %relative, label %check
relative:
  %origin = load volatile i64, ptr addrspace(5) %base.in
  %difference = sub i64 %target, %origin
  br label %check
check:
  %offset = phi i64 [ %target, %locate ], [ %difference, %relative ]
  store volatile i64 %offset, ptr addrspace(5) %offset.in
  %site = load i32, ptr addrspace(1) %site.at
  store volatile i32 %site, ptr addrspace(5) %site.in
  %size = load i8, ptr addrspace(1) %size.at
  %place = load i16, ptr addrspace(1) %place.at
  %value = getelementptr %Request, ptr addrspace(5) %request, i32 0, i32 9, i16 %place
  %next.row = getelementptr %Access, ptr addrspace(1) %row, i32 1
  store volatile ptr addrspace(1) %next.row, ptr addrspace(5) %row.in
  %limit = load volatile i64, ptr addrspace(5) %limit.in
  %size.wide = zext i8 %size to i64
  %end = call i64 @llvm.uadd.sat(i64 %offset, i64 %size.wide)
  %inside = icmp ule i64 %end, %limit
  br label %byte
byte:
  %left = phi i8 [ %size, %check ], [ %index, %next.byte ]
  %index = sub i8 %left, 1
  %value.at = getelementptr i8, ptr addrspace(5) %value, i8 %index
  br i1 %inside, label %copy, label %clear
copy:
  %base = load volatile ptr, ptr addrspace(5) %base.in
  %start = load volatile i64, ptr addrspace(5) %offset.in
  %memory = getelementptr i8, ptr %base, i64 %start
  %memory.at = getelementptr i8, ptr %memory, i8 %index
  br i1 %writes, label %write, label %read
write:
  %given = load i8, ptr addrspace(5) %value.at
  store i8 %given, ptr %memory.at
  br label %next.byte
read:
  %found = load i8, ptr %memory.at
  store i8 %found, ptr addrspace(5) %value.at
  br label %next.byte
clear:
  store i8 0, ptr addrspace(5) %value.at
  br label %next.byte
next.byte:
  %more.bytes = icmp ne i8 %index, 0
  br i1 %more.bytes, label %byte, label %moved, !llvm.loop !0
moved:
  br i1 %inside, label %next, label %outside
outside:
  %status = load volatile ptr addrspace(1), ptr addrspace(5) %request
  %its.site = load volatile i32, ptr addrspace(5) %site.in
  %its.object = load volatile i32, ptr addrspace(5) %object.in
  %its.offset = load volatile i64, ptr addrspace(5) %offset.in
  %its.limit = load volatile i64, ptr addrspace(5) %limit.in
  call void @mtl_fault(ptr addrspace(1) %status, i32 %its.site, i32 %its.object, i64 %its.offset, i64 %its.limit)
  br label %next
next:
  br i1 %is.last, label %done, label %locate, !llvm.loop !0
done:
  ret void
}

; Ends this thread. The gravest reason is kept, since it lies above its site.
define void @mtl_leave(ptr addrspace(1) %status, i32 %cause) alwaysinline {
  %cause.at = getelementptr %Status, ptr addrspace(1) %status, i32 0, i32 2
  %before = atomicrmw umax ptr addrspace(1) %cause.at, i32 %cause syncscope("device") monotonic
  call void asm sideeffect "exit;", ""()
  ret void
}

; Also asks the other threads to stop.
define void @mtl_stop(ptr addrspace(1) %status, i32 %cause) alwaysinline {
  %wanted.at = getelementptr %Status, ptr addrspace(1) %status, i32 0, i32 1
  store volatile i32 1, ptr addrspace(1) %wanted.at
  call void @mtl_raise_alarm(ptr addrspace(1) %status)
  call void @mtl_leave(ptr addrspace(1) %status, i32 %cause)
  ret void
}

define i32 @mtl_is_stop_wanted(ptr addrspace(1) %status) noinline cold {
  %wanted.at = getelementptr %Status, ptr addrspace(1) %status, i32 0, i32 1
  %wanted = load volatile i32, ptr addrspace(1) %wanted.at
  ret i32 %wanted
}

define void @mtl_poll(ptr addrspace(1) %status, i32 %cause, i1 %is.due) alwaysinline {
entry:
  %is.rare = call i1 @llvm.expect(i1 %is.due, i1 false)
  br i1 %is.rare, label %look, label %done
look:
  %wanted = call i32 @mtl_is_stop_wanted(ptr addrspace(1) %status)
  %goes.on = icmp eq i32 %wanted, 0
  br i1 %goes.on, label %done, label %stop
stop:
  call void @mtl_leave(ptr addrspace(1) %status, i32 %cause)
  br label %done
done:
  ret void
}

; The address and size of a variable of some caller. An unknown one has no bytes.
define { ptr, i64 } @mtl_find_local(ptr %list, i32 %number) noinline memory(read) willreturn nounwind {
entry:
  br label %look
look:
  %node = phi ptr [ %list, %entry ], [ %next, %compare ]
  %at.end = icmp eq ptr %node, null
  br i1 %at.end, label %unknown, label %compare
compare:
  %local = load %Local, ptr %node
  %next = extractvalue %Local %local, 0
  %its.number = extractvalue %Local %local, 3
  %is.it = icmp eq i32 %its.number, %number
  br i1 %is.it, label %found, label %look
found:
  %base = extractvalue %Local %local, 1
  %size = extractvalue %Local %local, 2
  %half = insertvalue { ptr, i64 } poison, ptr %base, 0
  %both = insertvalue { ptr, i64 } %half, i64 %size, 1
  ret { ptr, i64 } %both
unknown:
  ret { ptr, i64 } zeroinitializer
}

; The same value, of which LLVM knows nothing.
define i32 @mtl_hide_32(i32 %value) alwaysinline {
  %same = call i32 asm sideeffect "mov.b32 $0, $1;", "=r,r"(i32 %value) nounwind memory(inaccessiblemem: readwrite)
  ret i32 %same
}

define i64 @mtl_hide_64(i64 %value) alwaysinline {
  %same = call i64 asm sideeffect "mov.b64 $0, $1;", "=l,l"(i64 %value) nounwind memory(inaccessiblemem: readwrite)
  ret i64 %same
}

; The instruction alone misses Metal's bound below 1, and is not exact for 0.5. So it gets a number from 2/3 to 4/3.
; There it is 2^-24 too high on average, except at 1, and that would still miss the bound from 2 to 4.
define float @mtl_log2(float %x) alwaysinline {
  %bits = bitcast float %x to i32
  %above.least = sub i32 %bits, u0x00800000
  %is.normal = icmp ult i32 %above.least, u0x7F000000
  %centred = sub i32 %bits, u0x3F2AAAAB
  %field = and i32 %centred, u0xFF800000
  %taken = select i1 %is.normal, i32 %field, i32 0
  %rest.bits = sub i32 %bits, %taken
  %rest = bitcast i32 %rest.bits to float
  %high = call float @llvm.nvvm.lg2.approx.ftz.f(float %rest)
  %lowered = fsub float %high, 0x3E70000000000000
  %is.one = icmp eq i32 %rest.bits, u0x3F800000
  %fraction = select i1 %is.one, float 0.0, float %lowered
  %scaled = sitofp i32 %taken to float
  %result = call float @llvm.fma(float %scaled, float 0x3E80000000000000, float %fraction)
  ret float %result
}

; The angle less its whole turns, since the instructions for sines are accurate only from -pi to pi. Adding 1.5 * 2^23
; rounds, and 2 pi is taken off in two parts.
define float @mtl_within_a_turn(float %angle) alwaysinline {
  %shifted = call float @llvm.fma(float %angle, float 0x3FC45F3060000000, float 12582912.0)
  %turns = fsub float %shifted, 12582912.0
  %rough = call float @llvm.fma(float %turns, float 0xC01921FB60000000, float %angle)
  %rest = call float @llvm.fma(float %turns, float 0x3E8777A5C0000000, float %rough)
  ret float %rest
}

; The instruction's error is absolute, and would spoil sin(x) / x for a small x.
define float @mtl_sin(float %angle) alwaysinline {
  %rest = call float @mtl_within_a_turn(float %angle)
  %sine = call float @llvm.nvvm.sin.approx.ftz.f(float %rest)
  %size = call float @llvm.fabs(float %rest)
  %is.small = fcmp olt float %size, 0.0078125
  %result = select i1 %is.small, float %rest, float %sine
  ret float %result
}

define float @mtl_cos(float %angle) alwaysinline {
  %rest = call float @mtl_within_a_turn(float %angle)
  %cosine = call float @llvm.nvvm.cos.approx.ftz.f(float %rest)
  ret float %cosine
}

; Transposes an 8x8 matrix of 16-bit elements. LLVM has no intrinsic for it.
define i32 @mtl_transpose(i32 %pair) alwaysinline convergent {
  %transposed = call i32 asm "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", "=r,r"(i32 %pair) convergent nounwind willreturn memory(none)
  ret i32 %transposed
}

!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}
