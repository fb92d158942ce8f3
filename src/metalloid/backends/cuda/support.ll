; What generated code calls on its rare paths. `abi.py` describes the status.

%Status = type { ptr addrspace(1), i32, i32, i32, [3 x i32], [0 x %Record] }
%Record = type { i64, i64, i64, i32 }
%Local = type { ptr, ptr, i64, i32 }

define void @mtl_raise_alarm(ptr addrspace(1) %status) alwaysinline {
  %alarm = load ptr addrspace(1), ptr addrspace(1) %status
  store volatile i32 1, ptr addrspace(1) %alarm
  ret void
}

; Counts a fault. The example with the lowest offset is kept, since it lies just past the object's end.
define void @mtl_fault(ptr addrspace(1) %status, i32 %probe, i32 %object, i64 %offset, i64 %limit) noinline cold {
entry:
  %count.at = getelementptr %Status, ptr addrspace(1) %status, i32 0, i32 5, i32 %probe
  %offset.at = getelementptr %Record, ptr addrspace(1) %count.at, i32 0, i32 1
  %limit.at = getelementptr %Record, ptr addrspace(1) %count.at, i32 0, i32 2
  %object.at = getelementptr %Record, ptr addrspace(1) %count.at, i32 0, i32 3
  %count = atomicrmw add ptr addrspace(1) %count.at, i64 1 syncscope("device") monotonic
  %inverted = xor i64 %offset, -1
  %best = atomicrmw umax ptr addrspace(1) %offset.at, i64 %inverted syncscope("device") monotonic
  %is.best = icmp uge i64 %inverted, %best
  br i1 %is.best, label %example, label %counted
example:
  store i64 %limit, ptr addrspace(1) %limit.at
  store i32 %object, ptr addrspace(1) %object.at
  br label %counted
counted:
  %is.first = icmp eq i64 %count, 0
  br i1 %is.first, label %first, label %done
first:
  call void @mtl_raise_alarm(ptr addrspace(1) %status)
  br label %done
done:
  ret void
}

; Whether an access lies inside its object. Reports it if not.
define i1 @mtl_allows(ptr addrspace(1) %status, i32 %probe, i32 %object, i64 %offset, i64 %limit, i32 %size) alwaysinline {
entry:
  %last = sub i32 %size, 1
  %last.wide = zext i32 %last to i64
  %starts = call i64 @llvm.usub.sat(i64 %limit, i64 %last.wide)
  %inside = icmp ult i64 %offset, %starts
  br i1 %inside, label %done, label %outside
outside:
  call void @mtl_fault(ptr addrspace(1) %status, i32 %probe, i32 %object, i64 %offset, i64 %limit)
  br label %done
done:
  ret i1 %inside
}

define i64 @mtl_read(ptr addrspace(1) %status, i32 %probe, i32 %object, i64 %offset, i64 %limit, ptr %base, i32 %size) noinline cold {
entry:
  %start = getelementptr i8, ptr %base, i64 %offset
  %inside = call i1 @mtl_allows(ptr addrspace(1) %status, i32 %probe, i32 %object, i64 %offset, i64 %limit, i32 %size)
  br i1 %inside, label %byte, label %done
byte:
  %left = phi i32 [ %size, %entry ], [ %index, %byte ]
  %high = phi i64 [ 0, %entry ], [ %bits, %byte ]
  %index = sub i32 %left, 1
  %at = getelementptr i8, ptr %start, i32 %index
  %narrow = load i8, ptr %at
  %low = zext i8 %narrow to i64
  %shifted = shl i64 %high, 8
  %bits = or i64 %shifted, %low
  %more = icmp ne i32 %index, 0
  br i1 %more, label %byte, label %done, !llvm.loop !0
done:
  %result = phi i64 [ 0, %entry ], [ %bits, %byte ]
  ret i64 %result
}

define void @mtl_write(ptr addrspace(1) %status, i32 %probe, i32 %object, i64 %offset, i64 %limit, ptr %base, i32 %size, i64 %value) noinline cold {
entry:
  %start = getelementptr i8, ptr %base, i64 %offset
  %inside = call i1 @mtl_allows(ptr addrspace(1) %status, i32 %probe, i32 %object, i64 %offset, i64 %limit, i32 %size)
  br i1 %inside, label %byte, label %done
byte:
  %index = phi i32 [ 0, %entry ], [ %next, %byte ]
  %bits = phi i64 [ %value, %entry ], [ %rest, %byte ]
  %at = getelementptr i8, ptr %start, i32 %index
  %low = trunc i64 %bits to i8
  store i8 %low, ptr %at
  %rest = lshr i64 %bits, 8
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %size
  br i1 %more, label %byte, label %done, !llvm.loop !0
done:
  ret void
}

; Ends this thread, and asks the others to stop too. The gravest reason is kept.
define void @mtl_stop(ptr addrspace(1) %status, i32 %probe, i32 %reason) noinline cold {
entry:
  %wanted.at = getelementptr %Status, ptr addrspace(1) %status, i32 0, i32 1
  %reason.at = getelementptr %Status, ptr addrspace(1) %status, i32 0, i32 2
  %probe.at = getelementptr %Status, ptr addrspace(1) %status, i32 0, i32 3
  %gravest = atomicrmw umax ptr addrspace(1) %reason.at, i32 %reason syncscope("device") monotonic
  %is.news = icmp ugt i32 %reason, %gravest
  br i1 %is.news, label %note, label %leave
note:
  store volatile i32 %probe, ptr addrspace(1) %probe.at
  store volatile i32 1, ptr addrspace(1) %wanted.at
  call void @mtl_raise_alarm(ptr addrspace(1) %status)
  br label %leave
leave:
  call void asm sideeffect "exit;", ""()
  ret void
}

define void @mtl_poll(ptr addrspace(1) %status, i32 %probe) alwaysinline {
entry:
  %wanted.at = getelementptr %Status, ptr addrspace(1) %status, i32 0, i32 1
  %wanted = load volatile i32, ptr addrspace(1) %wanted.at
  %goes.on = icmp eq i32 %wanted, 0
  br i1 %goes.on, label %done, label %stop
stop:
  call void @mtl_stop(ptr addrspace(1) %status, i32 %probe, i32 1)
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

; Transposes an 8x8 matrix of 16-bit elements. LLVM has no intrinsic for it.
define i32 @mtl_transpose(i32 %pair) alwaysinline convergent {
  %transposed = call i32 asm "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", "=r,r"(i32 %pair) convergent nounwind memory(none)
  ret i32 %transposed
}

!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}
