/*
 * The ways into and out of the runtime. At each address in the image's header all registers are the
 * program's, so the tracer can deliver a signal there.
 */
#include "runtime/offsets.h"

#include <asm/unistd.h>

#define SAVED(number) %gs:(THREAD_REGISTERS + 8 * (number))

	.section .header, "a"
	.long resume, runtime_go, trap
	.long runtime_syscall_gate, runtime_int80_gate
	.long runtime_sigreturn_gate, sigreturn_syscall, runtime_sigreturn_end
	.long copy, copy_end
	.long runtime_clone_gate, stop_end
	.asciz "ptflow"

	.text
	.globl runtime_go, runtime_syscall_gate, runtime_int80_gate, runtime_sigreturn_gate
	.globl runtime_sigreturn_end, runtime_enter, runtime_enter_with_rcx_saved
	.globl runtime_enter_with_target, runtime_look_up, runtime_other_return, runtime_copy
	.globl runtime_clone_gate, runtime_stop

/* The tracer sends a thread here to run on from its `pc`. */
resume:
	movl $ENTERED_TO_RESUME, %gs:THREAD_EXIT
	jmp runtime_enter

runtime_int80_gate:
	int $0x80
	movl $ENTERED_AFTER_SYSCALL, %gs:THREAD_EXIT
	jmp runtime_enter

/* The tracer takes a child from here. If that has died, the child must not use its parent's %gs. */
runtime_clone_gate:
	syscall
	mov %rax, %rcx
	jrcxz 1f
	movl $ENTERED_AFTER_SYSCALL, %gs:THREAD_EXIT
	jmp runtime_enter
1:	mov SETUP_ORPHAN_PC, %rcx
	jmp *%rcx

/* The kernel takes its state from a copy of the frame, which leads back here. */
runtime_sigreturn_gate:
	mov %gs:THREAD_SELF, %rsp
	lea THREAD_SIGNAL_FRAME(%rsp), %rsp
sigreturn_syscall:
	syscall
runtime_sigreturn_end:
	movl $ENTERED_AFTER_SYSCALL, %gs:THREAD_EXIT
	jmp runtime_enter

/* These three come with a branch's target in rax, and with rax and rcx saved. */
runtime_other_return:
	movl $ENTERED_BY_OTHER_RETURN, %gs:THREAD_EXIT
	jmp runtime_enter_with_target
runtime_look_up:
	movl $ENTERED_TO_LOOK_UP, %gs:THREAD_EXIT
runtime_enter_with_target:
	mov %rax, %gs:THREAD_PC
	jmp 2f

runtime_syscall_gate:
	syscall
	movl $ENTERED_AFTER_SYSCALL, %gs:THREAD_EXIT
runtime_enter:
	mov %rcx, SAVED(1)
runtime_enter_with_rcx_saved:
	mov %rax, SAVED(0)
2:	mov %rdx, SAVED(2)
	mov %rbx, SAVED(3)
	mov %rsp, SAVED(4)
	mov %rbp, SAVED(5)
	mov %rsi, SAVED(6)
	mov %rdi, SAVED(7)
	.irp n, 8, 9, 10, 11, 12, 13, 14, 15
	mov %r\n, SAVED(\n)
	.endr
	mov %gs:THREAD_SELF, %rdi
	lea THREAD_STACK_END(%rdi), %rsp
	pushfq
	pop %rax
	mov %rax, %gs:THREAD_FLAGS
	cld
	test $FLAG_ALIGNMENT_CHECK, %eax
	jz 3f
	push $0
	popfq
3:	call runtime_dispatch
	pushq %gs:THREAD_FLAGS
	popfq
	mov SAVED(0), %rax
	mov SAVED(1), %rcx
	mov SAVED(2), %rdx
	mov SAVED(6), %rsi
	mov SAVED(7), %rdi
	.irp n, 8, 9, 10, 11
	mov SAVED(\n), %r\n
	.endr
	mov SAVED(4), %rsp
	jmp *%gs:THREAD_WAY_OUT
runtime_go:
	jmp *%gs:THREAD_TARGET
/* The tracer has a signal to deliver, or wants the thread out of the cache. */
trap:
	movl $ENTERED_TO_STOP, %gs:THREAD_EXIT
	jmp runtime_enter

.macro mask_stop_signal how
	mov $\how, %edi
	mov %rsp, %rsi
	xor %edx, %edx
	mov $8, %r10d
	mov $__NR_rt_sigprocmask, %eax
	syscall
.endm

/* The signal is blocked until the last syscall, so that it arrives at stop_end. */
runtime_stop:
	push $1 << (STOP_SIGNAL - 1)
	mask_stop_signal 0 /* SIG_BLOCK */
	mov $__NR_gettid, %eax
	syscall
	mov %eax, %edi
	mov $STOP_SIGNAL, %esi
	mov $__NR_tkill, %eax
	syscall
	mask_stop_signal 1 /* SIG_UNBLOCK */
stop_end:
	pop %rax
	ret

/* size_t runtime_copy(to, from, size). After a fault the tracer skips the copy. */
runtime_copy:
	mov %rdx, %rcx
copy:
	rep movsb
copy_end:
	mov %rdx, %rax
	sub %rcx, %rax
	ret

	.section .note.GNU-stack, "", @progbits
