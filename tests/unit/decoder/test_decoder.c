/* Scripted traces. Each is decoded by both methods, whole and cut, with and without a block cache.
 */
#include "tests/unit/decoder/notation.h"

enum path { BY_FAST, BY_LIBIPT };

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered for the table's reader
struct scripted {
	const char *name;
	/* BY_LIBIPT if the fast method has to hand any of it over. */
	enum path path;
	const char *code, *trace, *branches;
	uint64_t split, second_space_time, reference_tsc;
	bool has_kernel, is_skylake;
};

#define START "psb psbend mode64 pge:1001 "
#define ENABLED "enable >1001, "
#define KERNEL "ffffffff81000000"

/* 1001: call 1100; syscall.  1100: ret. */
#define CALL_AND_SYSCALL "1001: e8 fa 00 00 00 0f 05  1100: c3"
#define CALLED "call 1001+5>1100 entry, "
#define RETURNED "return 1100>1006, syscall 1006+2"

/* 1001: call *%rax; syscall.  1100: ret.  1200: jz 1203; nop; syscall. */
#define INDIRECT "1001: ff d0 0f 05  1100: c3  1200: 74 01 90 0f 05"

/* 1001: call 1100; syscall.  1100: call 1109; 1105: pause; jmp 1105; 1109: ret.  1200: ret. */
#define RETPOLINE "1001: e8 fa 00 00 00 0f 05  1100: e8 04 00 00 00 f3 90 eb fc c3  1200: c3"
#define THROUGH_RETPOLINE CALLED "call 1100+5>1109, return 1109>1200 entry, "

static const struct scripted cases[] = {
	{ "compressed return", BY_FAST, CALL_AND_SYSCALL, START "tnt:1 pgd",
	  ENABLED CALLED RETURNED },
	{ "uncompressed return", BY_FAST, CALL_AND_SYSCALL, START "tip:1006 pgd",
	  ENABLED CALLED RETURNED },
	{ "long TNT among idle packets", BY_FAST, CALL_AND_SYSCALL,
	  "psb pip vmcs psbend pip vmcs xend mode64 pge:1001 pad mnt longtnt:1 pip pgd",
	  ENABLED CALLED RETURNED },
	{ "only jumps to another owner", BY_FAST,
	  "1001: eb 01 90 74 01 90 0f 84 f3 00 00 00  1100: 0f 84 fb 00 00 00 e9 f6 00 00 00"
	  " 1201: ff e0 ff e0  1300: 0f 05",
	  START "tnt:110 tip:1203 tip:1300 pgd",
	  ENABLED "jump 1007>1100 conditional entry, jump 1106>1201, jump 1203>1300 indirect "
		  "entry, syscall 1300+2" },
	{ "call to the next instruction is not pushed", BY_FAST,
	  "1001: e8 fa 00 00 00 0f 05  1100: e8 00 00 00 00 58 c3", START "tnt:1 pgd",
	  ENABLED CALLED "call 1100+5>1105, return 1106>1006, syscall 1006+2" },
	{ "TIP held back behind a TNT", BY_FAST, INDIRECT, START "tnt:1 pad tip:1100 pgd",
	  ENABLED "call 1001+2>1100 indirect entry, return 1100>1003, syscall 1003+2" },
	{ "interrupt at a call's target", BY_FAST, CALL_AND_SYSCALL,
	  START "fup:1100 pgd pge:1100 tnt:1 pgd",
	  ENABLED CALLED "interrupt 1100, enable >1100 entry, " RETURNED },
	{ "interrupt at a return's target", BY_FAST, CALL_AND_SYSCALL, START "tnt:1 fup:1006 pgd",
	  ENABLED CALLED "return 1100>1006, interrupt 1006" },
	{ "interrupt before a call", BY_FAST, CALL_AND_SYSCALL, START "fup:1001 pgd",
	  ENABLED "interrupt 1001" },
	{ "interrupt at a condition's target", BY_FAST, "1001: 0f 84 f9 00 00 00",
	  START "tnt:1 fup:1100 pgd", ENABLED "jump 1001>1100 conditional entry, interrupt 1100" },
	{ "interrupt in a loop without trace", BY_FAST, "1001: 90 eb fd", START "fup:1002 pgd",
	  ENABLED "interrupt 1002" },
	{ "traps and int 0x80", BY_FAST, "1001: cc cd 80", START "pgd pge:1002 pgd",
	  ENABLED "disable:trap 1001+1, enable >1002, syscall 1002+2 i386" },
	{ "address filter", BY_FAST, "1001: e8 fa 7f 00 00 74 10 c3",
	  START "pgd:9000 pge:1006 pgd:1018 pge:1008 pgd:9000",
	  ENABLED "disable:call 1001+5>9000?, enable >1006, disable:condition 1006+2>1018, enable "
		  ">1008, disable:return 1008+1>9000?" },
	{ "two mappings", BY_FAST, CALL_AND_SYSCALL, START "tnt:1 pgd", ENABLED CALLED RETURNED,
	  .split = 0x80 },
	{ "instruction across two mappings", BY_FAST, CALL_AND_SYSCALL, START "tnt:1 pgd",
	  ENABLED CALLED RETURNED, .split = 3 },
	{ "32-bit code", BY_FAST, "1001: 40 e8 f9 00 00 00 0f 34  1100: a1 00 00 00 00 c3",
	  "psb psbend mode32 pge:1001 tnt:1 pgd",
	  ENABLED "call 1002+5>1100 entry, return 1105>1007, syscall 1007+2 i386" },
	{ "far call into 32-bit code", BY_LIBIPT, "1001: ff 18 0f 05  1100: a1 00 00 00 00 cb",
	  START "mode32 tip:1100 mode64 tip:1003 pgd",
	  ENABLED "call 1001+2>1100 indirect entry, return 1105>1003, syscall 1003+2" },
	{ "vsyscall page", BY_LIBIPT, INDIRECT,
	  START "tip:ffffffffff600000 fup:ffffffffff600000 pgd pge:1003 pgd",
	  ENABLED "call 1001+2>ffffffffff600000? indirect, interrupt ffffffffff600000, enable "
		  ">1003, syscall 1003+2",
	  .has_kernel = true },
	{ "PTWRITE", BY_LIBIPT, "1001: f3 0f ae e0 0f 05", START "ptw fup:1001 pgd",
	  ENABLED "syscall 1005+2" },
	{ "transaction", BY_LIBIPT, "1001: c7 f8 f9 01 00 00 e8 f4 00 00 00  1200: 0f 05",
	  START "xbegin fup:1001 xabort fup:1101 tip:1200 pgd",
	  ENABLED "call 1007+5>1100 entry tx, async 1101>1200 entry, syscall 1200+2" },

	{ "retpoline", BY_FAST, RETPOLINE, START "tip:1200 tnt:1 pgd",
	  ENABLED THROUGH_RETPOLINE "return 1200>1006, syscall 1006+2" },
	{ "time around a retpoline", BY_FAST, RETPOLINE,
	  "psb tsc:1000 tma:0 psbend mode64 pge:1001 mtc:1 tip:1200 mtc:2 tnt:1 mtc:3 pgd",
	  "enable >1001 @1000, call 1001+5>1100 entry @1000, call 1100+5>1109 @1000, "
	  "return 1109>1200 entry @1050, return 1200>1006 @10a0, syscall 1006+2 @10f0" },
	{ "interrupt after a retpoline", BY_FAST, RETPOLINE,
	  START "tip:1200 fup:1200 pgd pge:1200 tnt:1 pgd",
	  ENABLED THROUGH_RETPOLINE
	  "interrupt 1200, enable >1200 entry, return 1200>1006, syscall 1006+2" },
	{ "return that stops tracing pops", BY_FAST, RETPOLINE, START "pgd:9000 pge:1200 tnt:1 pgd",
	  ENABLED CALLED "call 1100+5>1109, disable:return 1109+1>9000?, enable >1200 entry, "
			 "return 1200>1006, syscall 1006+2" },
	/* 1200: call 1300; ret.  1300: jmp 1400, a thunk that drops its own return address. */
	{ "return thunk", BY_FAST,
	  "1001: e8 fa 01 00 00 0f 05  1200: e8 fb 00 00 00 c3  1300: e9 fb 00 00 00"
	  " 1400: e8 04 00 00 00 f3 90 eb fc 48 8d 64 24 08 c3",
	  START "tip:1205 tip:1006 pgd",
	  ENABLED "call 1001+5>1200 entry, call 1200+5>1300 entry, jump 1300>1400 entry, call "
		  "1400+5>1409, return 140e>1205, return 1205>1006, syscall 1006+2" },
	/* 1100: jz 1108; call 1100; ret; 1108: call 1200.  1200: jmp *%rax, which leaves two
	   frames. */
	{ "longjmp in recursion", BY_FAST,
	  "1001: e8 fa 00 00 00 0f 05  1100: 74 06 e8 f9 ff ff ff c3 e8 f3 00 00 00  1200: ff e0",
	  START "tnt:0001 tip:1107 tip:1107 tnt:1 tip:1006 pgd",
	  ENABLED CALLED "call 1102+5>1100 entry, call 1102+5>1100 entry, call 1102+5>1100 entry, "
			 "call 1108+5>1200 entry, "
			 "jump 1200>1107 indirect, return 1107>1107, return 1107>1107, return "
			 "1107>1006, syscall 1006+2" },
	{ "push and return use up the call", BY_LIBIPT,
	  "1001: e8 fa 00 00 00 0f 05  1100: 50 c3  1200: c3", START "tip:1200 tnt:1 pgd",
	  ENABLED CALLED "return 1101>1200 entry, gap:mismatch 1200" },

	{ "PSB before a call", BY_FAST, CALL_AND_SYSCALL,
	  START "psb mode64 fup:1001 psbend tnt:1 pgd", ENABLED "sync >1001, " CALLED RETURNED },
	{ "PSB after a call", BY_FAST, CALL_AND_SYSCALL,
	  START "psb mode64 fup:1100 psbend tip:1006 pgd",
	  ENABLED CALLED "sync >1100 entry, " RETURNED },
	{ "BDM70", BY_FAST, CALL_AND_SYSCALL,
	  START "tnt:1 pgd psb mode64 fup:1001 psbend pad mode64 pge:1001 tnt:1 pgd",
	  ENABLED CALLED RETURNED ", " ENABLED CALLED RETURNED },
	{ "payload that looks like a PSB", BY_FAST, "1001: 0f 05",
	  START "pgd:8202 psb psbend pge:1001 pgd",
	  ENABLED "syscall 1001+2, " ENABLED "syscall 1001+2" },
	{ "trace ends in running code", BY_LIBIPT, "1001: ff d0  1100: e8 fb 00 00 00",
	  START "tip:1100", ENABLED "call 1001+2>1100 indirect entry" },
	{ "trace ends in a packet", BY_LIBIPT, CALL_AND_SYSCALL, START "tnt:1 raw:2d raw:00",
	  ENABLED CALLED "return 1100>1006" },
	{ "trace ends in a PSB+", BY_FAST, CALL_AND_SYSCALL, START "tnt:1 pgd psb raw:19",
	  ENABLED CALLED RETURNED },
	{ "tracing stops unannounced", BY_LIBIPT, CALL_AND_SYSCALL, START "tnt:1 psb psbend",
	  ENABLED CALLED "return 1100>1006, gap:mismatch 1100" },

	{ "overflow", BY_LIBIPT, INDIRECT, START "tip:1100 ovf fup:1200 tnt:0 pgd",
	  ENABLED
	  "call 1001+2>1100 indirect entry, gap:overflow 1001, sync >1200 entry, syscall 1203+2" },
	{ "overflow that ends with tracing off", BY_LIBIPT, INDIRECT,
	  START "ovf mode64 pge:1003 pgd", ENABLED "gap:overflow, enable >1003, syscall 1003+2" },
	{ "overflow before a PSB", BY_LIBIPT, INDIRECT, START "ovf psb mode64 fup:1003 psbend pgd",
	  ENABLED "gap:overflow, sync >1003, syscall 1003+2" },
	{ "overflow in a PSB+", BY_LIBIPT, INDIRECT, "psb mode64 ovf fup:1003 pgd",
	  "gap:overflow, sync >1003, syscall 1003+2" },
	{ "SKD007", BY_LIBIPT, INDIRECT, START "raw:0f ovf fup:1003 pgd",
	  ENABLED "gap:overflow, sync >1003, syscall 1003+2", .is_skylake = true },
	{ "direct call to missing code", BY_LIBIPT, "1001: e8 fa 7f 00 00 0f 05",
	  START "tnt:10 fup:9004 pgd pge:1006 pgd",
	  ENABLED "call 1001+5>9000?, gap:no-code 1001>9000?, enable >1006, syscall 1006+2" },
	{ "resuming after missing code", BY_LIBIPT, INDIRECT,
	  START "tip:9000 tnt:10 tip:9100 tip:1200 tnt:1 pgd",
	  ENABLED
	  "call 1001+2>9000? indirect, gap:no-code 1001>9000?, sync >1200 entry, syscall 1203+2" },
	{ "not resuming at a TIP that may be late", BY_LIBIPT, INDIRECT,
	  START "tip:9000 tnt:101010 tip:1200 tnt:1 pgd pge:1003 pgd",
	  ENABLED
	  "call 1001+2>9000? indirect, gap:no-code 1001>9000?, enable >1003, syscall 1003+2" },
	{ "compressed return to missing code", BY_LIBIPT, INDIRECT,
	  START "tip:9000 tip:1100 tnt:1 tip:1003 pgd",
	  ENABLED "call 1001+2>9000? indirect, gap:no-code 1001>9000?, sync >1100 entry, "
		  "gap:no-code 1100>9000?, sync >1003, syscall 1003+2" },
	{ "running off the file's end", BY_LIBIPT, "1001: ff e0", START "tip:4ffe pgd",
	  ENABLED "jump 1001>4ffe indirect, gap:no-code 4fff>5000?" },
	{ "PSB in missing code", BY_LIBIPT, INDIRECT,
	  START "tip:9000 psb mode64 fup:9000 psbend tip:1003 pgd",
	  ENABLED "call 1001+2>9000? indirect, sync >9000?, gap:no-code >9000?, sync >1003, "
		  "syscall 1003+2" },
	{ "mismatch", BY_LIBIPT, INDIRECT, START "tip:1200 tip:1100 pgd pge:1003 pgd",
	  ENABLED
	  "call 1001+2>1200 indirect entry, gap:mismatch 1200, enable >1003, syscall 1003+2" },
	{ "enable while running", BY_LIBIPT, INDIRECT, START "tip:1200 pge:1003 pgd",
	  ENABLED
	  "call 1001+2>1200 indirect entry, gap:mismatch 1001, enable >1003, syscall 1003+2" },
	{ "bad packet", BY_LIBIPT, INDIRECT,
	  START "tip:1200 raw:02 raw:ff tnt:1 psb mode64 fup:1003 psbend pgd",
	  ENABLED
	  "call 1001+2>1200 indirect entry, gap:bad-packet 1001, sync >1003, syscall 1003+2" },
	{ "bad PSB+", BY_FAST, INDIRECT, "psb tnt:1 psbend " START "fup:1001 pgd",
	  "gap:bad-packet, " ENABLED "interrupt 1001" },
	{ "loop of jumps", BY_LIBIPT, "1001: 90 eb fd  1100: 0f 05", START "tnt:1 pgd pge:1100 pgd",
	  ENABLED "gap:mismatch, enable >1100 entry, syscall 1100+2" },
	{ "loop of calls", BY_LIBIPT, "1001: e8 fb ff ff ff", START "tnt:1 pgd",
	  ENABLED "gap:mismatch" },
	{ "loop across mappings", BY_LIBIPT, "1001: eb 10  1013: eb ec", START "tnt:1 pgd",
	  ENABLED "gap:mismatch", .split = 8 },

	{ "kernel stretches", BY_LIBIPT, "1001: e8 fa 00 00 00 0f 05  1100: 0f 05 90 c3",
	  START "tip:" KERNEL " tnt:1101 pip tip:" KERNEL " tip:1102 fup:1103 tip:" KERNEL
		" fup:" KERNEL " tip:" KERNEL " tnt:1 tip:1103 tnt:1 tip:" KERNEL " pgd",
	  ENABLED CALLED
	  "syscall 1100+2 kernel, enable >1102 kernel, interrupt 1103 kernel, enable >1103 kernel, "
	  "return 1103>1006, syscall 1006+2 kernel",
	  .has_kernel = true },
	{ "PSB and overflow in the kernel", BY_LIBIPT, INDIRECT,
	  "psb mode64 fup:" KERNEL " psbend tnt:1 ovf fup:" KERNEL " tnt:0 tip:1003 tip:" KERNEL,
	  "gap:overflow, enable >1003 kernel, syscall 1003+2 kernel", .has_kernel = true },

	{ "the stream keeps its return stack and last address", BY_LIBIPT, CALL_AND_SYSCALL,
	  "psb tsc:10 psbend mode64 pge:1001 fup:1100 pgd tsc:20 pge:21001 tnt:1 pgd pge:21100 "
	  "tnt:1 fup:1006 pgd",
	  "enable >1001 @10, call 1001+5>1100 entry @10, interrupt 1100 @10, enable >21001 @20, "
	  "call 21001+5>21100 entry @20, return 21100>21006 @20, syscall 21006+2 @20, enable "
	  ">21100 entry @20, "
	  "return 21100>1006? @20, interrupt 1006 @20",
	  .second_space_time = 0x20 },
	{ "MTC, wrapping", BY_FAST, CALL_AND_SYSCALL,
	  "psb tsc:1000 tma:7f0 psbend mtc:ff mode64 pge:1001 mtc:0 mtc:1 tnt:1 mtc:3 pgd",
	  "enable >1001 @1050, call 1001+5>1100 entry @1050, return 1100>1006 @10f0, syscall "
	  "1006+2 @1190" },
	{ "CYC at half the nominal speed", BY_FAST, CALL_AND_SYSCALL,
	  "psb tsc:1000 tma:0 cbr:a psbend mode64 cyc:8 pge:1001 cyc:100 tnt:1 cyc:10000 pgd",
	  "enable >1001 @1010, call 1001+5>1100 entry @1010, return 1100>1006 @1210, syscall "
	  "1006+2 @21210" },
	{ "time goes on after a restart", BY_LIBIPT, INDIRECT,
	  "psb tsc:1000 tma:0 psbend mode64 pge:9000 mtc:1 tip:1003 mtc:2 pgd",
	  "enable >9000? @1000, gap:no-code >9000? @1000, sync >1003 @1050, syscall 1003+2 @10a0" },
	{ "time never goes back", BY_FAST, INDIRECT,
	  "psb tsc:1000 psbend mode64 pge:1003 tsc:900 pgd",
	  "enable >1003 @1000, syscall 1003+2 @1000" },
	{ "the TSC's top byte", BY_FAST, INDIRECT,
	  "psb tsc:fffffffffffff0 psbend mode64 pge:1003 tsc:10 pgd",
	  "enable >1003 @2fffffffffffff0, syscall 1003+2 @300000000000010",
	  .reference_tsc = 0x300000000000100 },
};

static void assert_branches(const struct bench_result *result, const char *expected)
{
	g_autofree char *text = notation_write_branches(result->branches, strchr(expected, '@'));

	assert_string_equal(text, expected);
}

static void check(struct bench *bench, const struct scripted *scripted)
{
	struct bench_result fast;
	struct bench_result libipt;

	bench_decode(bench, &fast, &libipt);
	assert_branches(&libipt, scripted->branches);
	assert_branches(&fast, scripted->branches);
	assert_int_equal(fast.counts.libipt_bytes ? BY_LIBIPT : BY_FAST, scripted->path);
	bench_result_deinit(&fast);
	bench_result_deinit(&libipt);
}

static void test_scripted(void **state)
{
	const struct scripted *scripted = *state;
	struct bench *bench = bench_create();

	bench->config.has_kernel = scripted->has_kernel;
	if (scripted->is_skylake) {
		bench->config.family = 6;
		bench->config.model = 0x5e;
	}
	if (scripted->second_space_time)
		bench->second_space_time = scripted->second_space_time;
	bench->split = scripted->split;
	bench->reference_tsc = scripted->reference_tsc;
	notation_read_code(bench, scripted->code);
	notation_read_trace(bench, scripted->trace);
	check(bench, scripted);
	bench_save_code(bench);
	check(bench, scripted);
	bench_destroy(bench);
}

int main(void)
{
	struct CMUnitTest tests[G_N_ELEMENTS(cases)];

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		tests[i] = (struct CMUnitTest){ cases[i].name, test_scripted,
						.initial_state = (void *)&cases[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
