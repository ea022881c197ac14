#include "syscalls/print.h"

#include "base/printable.h"

static inline void print_digits(uint64_t value, unsigned base, size_t min_digits, GString *out)
{
	size_t count = 1;
	for (uint64_t rest = value / base; rest || count < min_digits; rest /= base)
		count++;
	for (char *digits = syscall_print_extend(count, out); count--; value /= base)
		digits[count] = "0123456789abcdef"[value % base];
}

void syscall_print_unsigned(uint64_t value, GString *out)
{
	print_digits(value, 10, 1, out);
}

void syscall_print_signed(int64_t value, GString *out)
{
	if (value < 0)
		syscall_print("-", out);
	syscall_print_unsigned(value < 0 ? -(uint64_t)value : (uint64_t)value, out);
}

void syscall_print_hex(uint64_t value, GString *out)
{
	if (value)
		syscall_print("0x", out);
	print_digits(value, 16, 1, out);
}

void syscall_print_pointer(uint64_t value, GString *out)
{
	if (value)
		syscall_print_hex(value, out);
	else
		syscall_print("NULL", out);
}

void syscall_print_mode(uint64_t mode, GString *out)
{
	syscall_print("0", out);
	print_digits(mode, 8, 2, out);
}

/* Prints each matching name with a `|` after it, and returns the bits left unnamed. */
static uint64_t print_names(const struct syscall_set *set, uint64_t value, GString *out)
{
	uint64_t named = 0;

	for (size_t i = 0; i < set->count; i++) {
		const struct syscall_constant *member = &set->members[i];

		if ((value & member->mask) != member->value || (named & member->mask))
			continue;
		syscall_print_bytes(member->name, member->name_length, out);
		syscall_print("|", out);
		named |= member->mask;
		if (named == UINT64_MAX)
			break;
	}
	return value & ~named;
}

void syscall_print_constants(const struct syscall_set *set, uint64_t value, GString *out)
{
	size_t start = out->len;
	uint64_t unnamed = print_names(set, value, out);

	if (unnamed || out->len == start)
		syscall_print_hex(unnamed, out);
	else
		out->str[--out->len] = '\0';
}

void syscall_print_file_mode(const struct syscall_set *set, uint64_t mode, GString *out)
{
	syscall_print_mode(print_names(set, mode, out), out);
}

void syscall_print_signal(int64_t signal, GString *out)
{
	if (signal > 0 && signal < SYSCALL_SIGNAL_LIMIT)
		syscall_print(syscall_signal_names[signal], out);
	else
		syscall_print_signed(signal, out);
}

static void print_escape(uint8_t byte, bool digit_follows, GString *out)
{
	static const char letters[] = {
		['\t'] = 't', ['\n'] = 'n', ['\v'] = 'v',  ['\f'] = 'f',
		['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\',
	};

	syscall_print("\\", out);
	if (byte < sizeof(letters) && letters[byte])
		syscall_print_bytes(&letters[byte], 1, out);
	else
		print_digits(byte, 8, digit_follows ? 3 : 1, out);
}

void syscall_print_escaped(const uint8_t *bytes, size_t size, uint8_t closer, GString *out)
{
	size_t printed = 0;

	for (size_t at = 0; at < size;) {
		bool is_special = bytes[at] == '\\' || bytes[at] == closer || bytes[at] < ' ';
		size_t length = is_special	   ? 0
				: bytes[at] <= '~' ? 1
						   : printable_length(bytes + at, size - at);

		if (length) {
			at += length;
			continue;
		}
		if (at > printed)
			syscall_print_bytes(bytes + printed, at - printed, out);
		printed = ++at;
		print_escape(bytes[at - 1], at < size && bytes[at] >= '0' && bytes[at] <= '7', out);
	}
	if (size > printed)
		syscall_print_bytes(bytes + printed, size - printed, out);
}

void syscall_print_quoted(const uint8_t *bytes, size_t size, bool is_cut, GString *out)
{
	syscall_print("\"", out);
	syscall_print_escaped(bytes, size, '"', out);
	syscall_print(is_cut ? "\"..." : "\"", out);
}

void syscall_print_quoted_hex(const uint8_t *bytes, size_t size, bool is_cut, GString *out)
{
	syscall_print("\"", out);
	for (size_t i = 0; i < size; i++) {
		syscall_print("\\x", out);
		print_digits(bytes[i], 16, 2, out);
	}
	syscall_print(is_cut ? "\"..." : "\"", out);
}
