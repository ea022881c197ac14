#include "perfdata/writer_features.h"

#include <string.h>

enum { STRING_ALIGNMENT = 64 };

static void put(GByteArray *body, const void *bytes, size_t size)
{
	g_byte_array_append(body, bytes, (guint)size);
}

static void put_u8(GByteArray *body, uint8_t value)
{
	put(body, &value, sizeof(value));
}

static void put_u32(GByteArray *body, size_t value)
{
	uint32_t word = (uint32_t)value;
	put(body, &word, sizeof(word));
}

static void put_u64(GByteArray *body, uint64_t value)
{
	put(body, &value, sizeof(value));
}

static void put_filled(GByteArray *body, const void *bytes, size_t size, size_t field_size)
{
	put(body, bytes, size);
	for (size_t i = size; i < field_size; i++)
		put_u8(body, 0);
}

static size_t string_field_size(const char *text)
{
	return (strlen(text) / STRING_ALIGNMENT + 1) * STRING_ALIGNMENT;
}

static void put_string(GByteArray *body, const char *text)
{
	put_u32(body, string_field_size(text));
	put_filled(body, text, strlen(text), string_field_size(text));
}

static void put_attr(GByteArray *body, const struct perf_event_attr *attr)
{
	struct perf_event_attr copy = *attr;
	copy.size = PERFDATA_WRITER_ATTR_SIZE;
	put_filled(body, &copy, MIN(sizeof(copy), copy.size), copy.size);
}

GByteArray *perfdata_encode_attr(const struct perf_event_attr *attr)
{
	GByteArray *body = g_byte_array_new();
	put_attr(body, attr);
	return body;
}

GByteArray *perfdata_encode_string(const char *text)
{
	GByteArray *body = g_byte_array_new();
	put_string(body, text);
	return body;
}

GByteArray *perfdata_encode_cmdline(char *const *argv)
{
	GByteArray *body = g_byte_array_new();
	put_u32(body, g_strv_length((char **)argv));
	for (; *argv; argv++)
		put_string(body, *argv);
	return body;
}

GByteArray *perfdata_encode_cpu_counts(uint32_t available, uint32_t online)
{
	GByteArray *body = g_byte_array_new();
	put_u32(body, available);
	put_u32(body, online);
	return body;
}

GByteArray *perfdata_encode_events(const struct perfdata_writer_event *events, size_t count)
{
	GByteArray *body = g_byte_array_new();
	put_u32(body, count);
	put_u32(body, PERFDATA_WRITER_ATTR_SIZE);
	for (size_t i = 0; i < count; i++) {
		put_attr(body, &events[i].attr);
		put_u32(body, events[i].id_count);
		put_string(body, events[i].name);
		put(body, events[i].ids, events[i].id_count * sizeof(uint64_t));
	}
	return body;
}

GByteArray *perfdata_encode_pmu_mapping(uint32_t type, const char *name)
{
	GByteArray *body = g_byte_array_new();
	put_u32(body, 1);
	put_u32(body, type);
	put_string(body, name);
	return body;
}

GByteArray *perfdata_encode_build_id(const char *path, const uint8_t *id, uint8_t size)
{
	struct perfdata_build_id entry = {
		.header.misc = PERF_RECORD_MISC_USER | PERFDATA_MISC_BUILD_ID_SIZE,
		.header.size = (uint16_t)(sizeof(entry) + string_field_size(path)),
		.pid = -1, /* the host, as opposed to a guest */
		.size = size,
	};
	g_assert(size <= sizeof(entry.id));
	memcpy(entry.id, id, size);
	GByteArray *body = g_byte_array_new();
	put(body, &entry, sizeof(entry));
	put_filled(body, path, strlen(path), string_field_size(path));
	return body;
}

static void put_name(GByteArray *body, const char *name)
{
	put(body, name, strlen(name) + 1);
}

static void put_text(GByteArray *body, const char *text)
{
	put_u64(body, strlen(text));
	put(body, text, strlen(text));
}

GByteArray *perfdata_encode_tracing_data(const struct perfdata_tracing_texts *texts)
{
	GByteArray *body = g_byte_array_new();
	put_name(body, "\x17\x08\x44tracing0.6");
	put_u8(body, 0); /* little-endian */
	put_u8(body, sizeof(long));
	put_u32(body, (size_t)getpagesize());
	put_name(body, "header_page");
	put_text(body, texts->header_page);
	put_name(body, "header_event");
	put_text(body, texts->header_event);
	put_u32(body, 0); /* ftrace's own formats */
	put_u32(body, 1); /* systems */
	put_name(body, texts->system);
	put_u32(body, texts->format_count);
	for (size_t i = 0; i < texts->format_count; i++)
		put_text(body, texts->formats[i]);
	put_u32(body, 0); /* kallsyms */
	put_u32(body, 0); /* printk formats */
	put_u64(body, 0); /* saved command names */
	return body;
}

GByteArray *perfdata_encode_auxtrace_index(const GArray *places)
{
	GByteArray *body = g_byte_array_new();
	put_u64(body, places->len);
	put(body, places->data, places->len * sizeof(struct perfdata_section));
	return body;
}
