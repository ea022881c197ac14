/*
 * The call sequence that `ptflow doctor` records; self_test.c says what must be seen of it.
 * It is assembly so that no compiler option can add or remove a call. The names are exported,
 * since `strip` keeps the dynamic symbols.
 */
#include "cli/self_test_calls.h"

#include <cet.h>
#include <sys/syscall.h>

.macro begin name
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
	_CET_ENDBR
	push %rbx
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbx, -16
.endm

.macro finish name
	pop %rbx
	.cfi_adjust_cfa_offset -8
	.cfi_restore %rbx
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

	.text
/* A loop and an indirect call, so that the trace needs both kinds of branch packet. */
begin ptflow_test
	mov $3, %ebx
1:	call ptflow_test_leaf
	dec %ebx
	jnz 1b
	lea ptflow_test_outer(%rip), %rax
	call *%rax
finish ptflow_test

begin ptflow_test_outer
	call ptflow_test_inner
	call ptflow_test_leaf
finish ptflow_test_outer

begin ptflow_test_inner
	mov $-1, %rdi
	mov $SELF_TEST_OFFSET, %esi
	xor %edx, %edx
	mov $SYS_lseek, %eax
	syscall
finish ptflow_test_inner

begin ptflow_test_leaf
finish ptflow_test_leaf

	.section .note.GNU-stack, "", @progbits
