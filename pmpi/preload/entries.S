/* See entries.h. An entry notes its number in the gate and jumps, leaving all arguments and the
 * return address as they are. */
#include "pmpi/preload/entries.h"

#if defined(__x86_64__)

.macro jump number
    movq mprof_gate@gottpoff(%rip), %r11
    movl $\number, %fs:(%r11)
    jmp *mprof_entry_targets + 8 * \number(%rip)
.endm

.macro resolve number
    movl $\number, %edi
    jmp mprof_entry_if_available
.endm

.macro bind_and_jump
    .irp register, rax, rdi, rsi, rdx, rcx, r8, r9
    pushq %\register
    .cfi_adjust_cfa_offset 8
    .endr
    movq 56(%rsp), %rdi
    call mprof_bind
    movq %rax, %r11
    .irp register, r9, r8, rcx, rdx, rsi, rdi, rax
    popq %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r11
.endm

#elif defined(__aarch64__)

.macro jump number
    mrs x16, tpidr_el0
    adrp x17, :gottprel:mprof_gate
    ldr x17, [x17, :gottprel_lo12:mprof_gate]
    add x16, x16, x17
    mov w17, \number
    str w17, [x16]
    adrp x16, mprof_entry_targets + 8 * \number
    ldr x16, [x16, :lo12:mprof_entry_targets + 8 * \number]
    br x16
.endm

.macro resolve number
    mov w0, \number
    b mprof_entry_if_available
.endm

.macro bind_and_jump
    stp x29, x30, [sp, -80]!
    .cfi_adjust_cfa_offset 80
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    mov x0, x30
    bl mprof_bind
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 64]
    ldp x29, x30, [sp], 80
    .cfi_adjust_cfa_offset -80
    .cfi_restore x29
    .cfi_restore x30
    br x16
.endm

#else
#error "MPI entries exist for x86-64 and AArch64 only"
#endif

.set .Lentries, 0

.macro entry name
    .globl \name
    .type \name, %function
\name:
    jump .Lentries
    .org \name + MPROF_ENTRY_RESOLVER_OFFSET
    resolve .Lentries
    .org \name + MPROF_ENTRY_BYTES
    .size \name, MPROF_ENTRY_RESOLVER_OFFSET
    .set .Lentries, .Lentries + 1
.endm

    .text
    .balign 64
    .globl mprof_entries
    .hidden mprof_entries
mprof_entries:
    .cfi_startproc
#define MPROF_FUNCTION(name, family) entry name; entry P##name
#include "generated/functions.inc"
    .cfi_endproc

    .type first_call, %function
first_call:
    .cfi_startproc
    bind_and_jump
    .cfi_endproc
    .size first_call, . - first_call

    .data
    .balign 8
    .globl mprof_entry_targets
    .hidden mprof_entry_targets
mprof_entry_targets:
    .rept .Lentries
    .quad first_call
    .endr

    .section .note.GNU-stack, "", %progbits
