// objc_msgSend and its kin jump to a method with the caller's arguments in place. A class's cache has 256 pointers
// to methods, indexed by bits 4 to 11 of the selector. On a miss, find_code(&receiver, selector, class) is asked.

.macro ENTRY name
  .text
  .p2align 4
  .globl \name
  .type \name, %function
\name:
  .cfi_startproc
.endm

#ifdef __x86_64__

// The class is in r10. `slot` is where the receiver is saved.
.macro JUMP selector, slot
  mov \selector, %r11
  shr $1, %r11d
  and $0x7f8, %r11d
  add 16(%r10), %r11
  mov (%r11), %r11
  test %r11, %r11
  jz 1f
  cmp (%r11), \selector
  jne 1f
  jmp *16(%r11)
1:
  sub $184, %rsp
  .cfi_adjust_cfa_offset 184
  .set at, 0
  .irp name, rdi, rsi, rdx, rcx, r8, r9, rax
  mov %\name, 128 + at(%rsp)
  .set at, at + 8
  .endr
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movaps %xmm\n, 16 * \n(%rsp)
  .endr
  mov \selector, %rsi
  lea 128 + 8 * \slot(%rsp), %rdi
  mov %r10, %rdx
  call find_code
  mov %rax, %r11
  .set at, 0
  .irp name, rdi, rsi, rdx, rcx, r8, r9, rax
  mov 128 + at(%rsp), %\name
  .set at, at + 8
  .endr
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movaps 16 * \n(%rsp), %xmm\n
  .endr
  add $184, %rsp
  .cfi_adjust_cfa_offset -184
  jmp *%r11
.endm

.macro SEND name, receiver, selector, slot
  ENTRY \name
  test \receiver, \receiver
  jz 2f
  mov (\receiver), %r10
  JUMP \selector, \slot
2:
  mov %rdi, %rax  // That is nil, or the place of a struct.
  xor %edx, %edx
  xorps %xmm0, %xmm0
  xorps %xmm1, %xmm1
  ret
  .cfi_endproc
.endm

// In the receiver's place is a pointer to it and to the class whose method this is.
.macro SEND_SUPER name, receiver, selector, slot
  ENTRY \name
  mov 8(\receiver), %r10
  mov 8(%r10), %r10
  mov (\receiver), \receiver
  JUMP \selector, \slot
  .cfi_endproc
.endm

SEND objc_msgSend, %rdi, %rsi, 0
SEND objc_msgSend_fpret, %rdi, %rsi, 0
SEND objc_msgSend_stret, %rsi, %rdx, 1
SEND_SUPER objc_msgSendSuper2, %rdi, %rsi, 0
SEND_SUPER objc_msgSendSuper2_stret, %rsi, %rdx, 1

#else

.macro EACH_ARGUMENT operation
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  \operation q\n, [sp, 16 * \n]
  \operation x\n, [sp, 128 + 8 * \n]
  .endr
  \operation x8, [sp, 192]
  \operation x30, [sp, 200]
.endm

// The class is in x16.
.macro JUMP
  ldr x17, [x16, 16]
  ubfx x9, x1, 4, 8
  ldr x17, [x17, x9, lsl 3]
  cbz x17, 1f
  ldr x9, [x17]
  cmp x9, x1
  b.ne 1f
  ldr x17, [x17, 16]
  br x17
1:
  sub sp, sp, 208
  .cfi_adjust_cfa_offset 208
  EACH_ARGUMENT str
  .cfi_offset x30, -8
  add x0, sp, 128
  mov x2, x16
  bl find_code
  mov x17, x0
  EACH_ARGUMENT ldr
  .cfi_restore x30
  add sp, sp, 208
  .cfi_adjust_cfa_offset -208
  br x17
.endm

ENTRY objc_msgSend
  cbz x0, 2f
  ldr x16, [x0]
  JUMP
2:
  mov x1, 0
  .irp n, 0, 1, 2, 3
  movi v\n\().2d, 0
  .endr
  ret
  .cfi_endproc

// In the receiver's place is a pointer to it and to the class whose method this is.
ENTRY objc_msgSendSuper2
  ldp x0, x16, [x0]
  ldr x16, [x16, 8]
  JUMP
  .cfi_endproc

#endif

.section .note.GNU-stack, "", %progbits
