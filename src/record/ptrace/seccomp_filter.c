#include "record/ptrace/seccomp_filter.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#define STOP (SECCOMP_RET_TRACE | SECCOMP_FILTER_MARK)

static bool is_same(struct seccomp_rule a, struct seccomp_rule b)
{
	return a.stops == b.stops && a.bits == b.bits && a.argument == b.argument;
}

void seccomp_rules_add(struct seccomp_rules *rules, enum syscall_abi abi, int64_t nr,
		       struct seccomp_rule rule)
{
	if (nr < 0 || !rule.stops)
		return;
	struct seccomp_rule *known = &rules->of[abi][nr];
	*known = !known->stops || is_same(*known, rule) ? rule : (struct seccomp_rule){ true };
}

/* Returns the instruction's index. */
static unsigned add(GArray *code, uint16_t operation, uint32_t operand)
{
	struct sock_filter instruction = BPF_STMT(operation, operand);
	return g_array_append_val(code, instruction)->len - 1;
}

/* Has the branch at `from` go to the next instruction that is added, if its test holds. */
static void land(GArray *code, unsigned from)
{
	g_array_index(code, struct sock_filter, from).jt = (uint8_t)(code->len - from - 1);
}

static void add_verdict(GArray *code, struct seccomp_rule rule)
{
	if (!rule.stops) {
		add(code, BPF_RET, SECCOMP_RET_ALLOW);
		return;
	}
	if (rule.bits) {
		add(code, BPF_LD | BPF_ABS,
		    offsetof(struct seccomp_data, args) + rule.argument * sizeof(uint64_t));
		unsigned has_bits = add(code, BPF_JMP | BPF_JSET, rule.bits);
		add(code, BPF_RET, SECCOMP_RET_ALLOW);
		land(code, has_bits);
	}
	/* A call to the vsyscall page passes the filter too, but is no syscall and has no exit. */
	add(code, BPF_LD | BPF_ABS,
	    offsetof(struct seccomp_data, instruction_pointer) + sizeof(uint32_t));
	unsigned is_vsyscall = add(code, BPF_JMP | BPF_JEQ, UINT32_MAX);
	add(code, BPF_RET, STOP);
	land(code, is_vsyscall);
	add(code, BPF_RET, SECCOMP_RET_ALLOW);
}

/* From Linux 5.11 on, the kernel skips the filter for numbers that it always allows. */
static void add_abi(GArray *code, const struct seccomp_rule *rules)
{
	add(code, BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr));
	for (uint32_t nr = 0; nr < SYSCALL_NR_LIMIT; nr++) {
		if (is_same(rules[nr], rules[nr + 1]))
			continue;
		unsigned is_higher = add(code, BPF_JMP | BPF_JGT, nr);
		add_verdict(code, rules[nr]);
		land(code, is_higher);
	}
	add_verdict(code, rules[SYSCALL_NR_LIMIT]);
}

GArray *seccomp_filter_build(const struct seccomp_rules *rules)
{
	GArray *code = g_array_new(false, false, sizeof(struct sock_filter));
	add(code, BPF_LD | BPF_ABS, offsetof(struct seccomp_data, arch));
	unsigned is_64_bit = add(code, BPF_JMP | BPF_JEQ, AUDIT_ARCH_X86_64);
	unsigned to_i386 = add(code, BPF_JMP | BPF_JA, 0);
	land(code, is_64_bit);
	add_abi(code, rules->of[SYSCALL_ABI_X86_64]);
	g_array_index(code, struct sock_filter, to_i386).k = code->len - to_i386 - 1;
	add_abi(code, rules->of[SYSCALL_ABI_I386]);
	return code;
}
