#include "flow/runtime_hints.h"

#include "base/hash.h"
#include "symbols/binary.h"

static void add_frame(struct runtime_hints *hints, const struct function *function)
{
	if (!function) {
		hints->has_nameless_code = true;
		return;
	}
	const char *file = function->binary ? binary_name(function->binary) : "";
	hints->has_named_code |= g_str_equal(file, "[jit]");
	hints->has_java |= g_str_equal(file, "libjvm.so") || g_str_equal(file, "libjava.so") ||
			   g_str_equal(file, "libnio.so");
	hints->has_node |= g_str_has_prefix(function->name, "node::");
	hints->has_node_interpreter |=
		g_str_equal(function->name, "Builtins_InterpreterEntryTrampoline");
	hints->has_python |= g_str_equal(function->name, "_PyEval_EvalFrameDefault");
}

void runtime_hints_add(struct runtime_hints *hints, const struct flow_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		if (batch->events[i].type != FLOW_CALL)
			continue;
		const struct function *function = batch->events[i].function;
		const struct function **seen =
			&hints->seen[hash_slot((uintptr_t)function, SEEN_BITS)];
		if (!function || *seen != function)
			add_frame(hints, *seen = function);
	}
}

void runtime_hints_list(const struct runtime_hints *hints, GPtrArray *lines)
{
	if (hints->has_named_code)
		return;
	if (hints->has_java && hints->has_nameless_code)
		g_ptr_array_add(lines,
				g_strdup("for the names of compiled Java methods, record java "
					 "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
					 "-XX:+DumpPerfMapAtExit"));
	if (hints->has_node && (hints->has_nameless_code || hints->has_node_interpreter))
		g_ptr_array_add(lines,
				g_strdup("for the names of JavaScript functions, record node "
					 "--perf-basic-prof --interpreted-frames-native-stack"));
	if (hints->has_python)
		g_ptr_array_add(lines,
				g_strdup("for the name of the calling Python function, record "
					 "python -X perf (3.12 or later)"));
}
