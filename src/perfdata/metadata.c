#include "perfdata/metadata.h"

#include "perfdata/extension.h"

static GHashTable *bytes_by_name(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
				     (GDestroyNotify)g_bytes_unref);
}

static GHashTable *bytes_by_number(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
}

void perfdata_metadata_init(struct perfdata_metadata *metadata)
{
	*metadata = (struct perfdata_metadata){
		.traits = engine_traits_of_version_1(NULL),
		.command_line = g_ptr_array_new_with_free_func(g_free),
		.notes = g_ptr_array_new_with_free_func(g_free),
		.build_ids = bytes_by_name(),
		.images = { bytes_by_name(), bytes_by_name() },
		.files = saved_files_create(),
		.perf_maps = bytes_by_number(),
		.jitdumps = bytes_by_number(),
		.prototypes = bytes_by_number(),
		.chunks = g_array_new(false, false, sizeof(struct perfdata_chunk)),
		.unfinished_extension = g_byte_array_new(),
	};
	perfdata_attrs_init(&metadata->attrs);
}

void perfdata_metadata_deinit(struct perfdata_metadata *metadata)
{
	g_free(metadata->from);
	perfdata_attrs_deinit(&metadata->attrs);
	g_free(metadata->engine_name);
	g_free(metadata->arch);
	g_free(metadata->cpuid);
	g_free(metadata->cpu_description);
	g_free(metadata->hostname);
	g_free(metadata->kernel);
	g_ptr_array_unref(metadata->command_line);
	g_ptr_array_unref(metadata->notes);
	g_hash_table_unref(metadata->build_ids);
	g_hash_table_unref(metadata->images[0]);
	g_hash_table_unref(metadata->images[1]);
	saved_files_destroy(metadata->files);
	g_hash_table_unref(metadata->perf_maps);
	g_hash_table_unref(metadata->jitdumps);
	g_hash_table_unref(metadata->prototypes);
	g_array_unref(metadata->chunks);
	g_byte_array_unref(metadata->unfinished_extension);
}

static char *copy_text(struct cursor text)
{
	return text.left ? g_strndup((const char *)text.at, text.left) : g_strdup("");
}

static char *take_sized_string(struct cursor *body)
{
	return copy_text(cursor_split(body, cursor_u32(body)));
}

static void replace_string(char **string, struct cursor body)
{
	g_free(*string);
	*string = take_sized_string(&body);
}

static void add_build_ids(struct perfdata_metadata *metadata, struct cursor body)
{
	while (body.left) {
		struct perfdata_build_id entry;
		cursor_copy(&body, &entry, sizeof(entry));
		struct cursor path = cursor_split(&body, entry.header.size - sizeof(entry));
		if (body.overrun)
			return;
		size_t size = sizeof(entry.id);
		if (entry.header.misc & PERFDATA_MISC_BUILD_ID_SIZE)
			size = MIN(size, entry.size);
		g_hash_table_insert(metadata->build_ids, copy_text(path),
				    g_bytes_new(entry.id, size));
	}
}

static void replace_command_line(struct perfdata_metadata *metadata, struct cursor body)
{
	g_ptr_array_set_size(metadata->command_line, 0);
	for (uint32_t count = cursor_u32(&body); count && body.left; count--)
		g_ptr_array_add(metadata->command_line, take_sized_string(&body));
}

void perfdata_metadata_add_feature(struct perfdata_metadata *metadata, uint64_t feature,
				   struct cursor body)
{
	switch (feature) {
	case PERFDATA_FEATURE_TRACING_DATA:
		syscall_layout_read(body, &metadata->syscalls);
		break;
	case PERFDATA_FEATURE_BUILD_ID:
		add_build_ids(metadata, body);
		break;
	case PERFDATA_FEATURE_HOSTNAME:
		replace_string(&metadata->hostname, body);
		break;
	case PERFDATA_FEATURE_OSRELEASE:
		replace_string(&metadata->kernel, body);
		break;
	case PERFDATA_FEATURE_ARCH:
		replace_string(&metadata->arch, body);
		break;
	case PERFDATA_FEATURE_CPUDESC:
		replace_string(&metadata->cpu_description, body);
		break;
	case PERFDATA_FEATURE_CPUID:
		replace_string(&metadata->cpuid, body);
		break;
	case PERFDATA_FEATURE_CMDLINE:
		replace_command_line(metadata, body);
		break;
	case PERFDATA_FEATURE_DIR_FORMAT:
		metadata->is_directory = true;
		break;
	default:
		break;
	}
}

static void apply_extension(struct perfdata_metadata *metadata,
			    const struct extension_record *record, struct cursor payload)
{
	switch (record->kind) {
	case EXTENSION_MANIFEST:
		g_free(metadata->engine_name);
		metadata->engine_name = copy_text(payload);
		metadata->is_from_ptflow = true;
		metadata->format_version = record->key;
		metadata->traits = engine_traits_of_version_1(metadata->engine_name);
		break;
	case EXTENSION_TRAITS:
		metadata->traits = engine_traits_parse(payload.at, payload.left);
		break;
	case EXTENSION_FEATURE:
		perfdata_metadata_add_feature(metadata, record->key, payload);
		break;
	case EXTENSION_IMAGE: {
		char *name = g_strdup(cursor_string(&payload));
		g_hash_table_insert(metadata->images[record->key == 32], name,
				    g_bytes_new(payload.at, payload.left));
		break;
	}
	case EXTENSION_FILE:
	case EXTENSION_FILE_DIGEST:
	case EXTENSION_FILE_SHA256:
	case EXTENSION_FILE_PIECE:
		saved_files_add(metadata->files, record, payload);
		break;
	case EXTENSION_PERF_MAP:
	case EXTENSION_JITDUMP:
		g_hash_table_insert(record->kind == EXTENSION_JITDUMP ? metadata->jitdumps
								      : metadata->perf_maps,
				    GUINT_TO_POINTER(record->key),
				    g_bytes_new(payload.at, payload.left));
		break;
	case EXTENSION_FROM:
		g_free(metadata->from);
		metadata->from = copy_text(payload);
		metadata->from_count = record->key;
		break;
	case EXTENSION_ARGS:
		metadata->has_values = true;
		break;
	case EXTENSION_PROTOTYPE:
		g_hash_table_insert(metadata->prototypes, GUINT_TO_POINTER(record->key),
				    g_bytes_new(payload.at, payload.left));
		break;
	case EXTENSION_START:
		cursor_copy(&payload, &metadata->start, sizeof(metadata->start));
		break;
	case EXTENSION_NOTE:
		g_ptr_array_add(metadata->notes, copy_text(payload));
		break;
	default:
		break;
	}
}

static void add_extension(struct perfdata_metadata *metadata, struct cursor bytes)
{
	struct extension_record record;
	cursor_copy(&bytes, &record, sizeof(record));
	const uint8_t *piece = cursor_take(&bytes, record.size);
	if (!piece || record.magic != EXTENSION_MAGIC)
		return;

	GByteArray *payload = metadata->unfinished_extension;
	if (!record.offset)
		g_byte_array_set_size(payload, 0);
	if (record.offset != payload->len || record.total > INT32_MAX ||
	    record.offset > record.total)
		return;
	g_byte_array_append(payload, piece, record.size);
	if (payload->len == record.total)
		apply_extension(metadata, &record, cursor_over(payload->data, payload->len));
}

static void add_attr(struct perfdata_metadata *metadata, struct cursor body)
{
	struct cursor sized = body;
	cursor_u32(&sized);
	uint32_t size = cursor_u32(&sized);
	struct cursor attr = cursor_split(&body, size ? size : PERF_ATTR_SIZE_VER0);
	if (!attr.overrun)
		perfdata_attrs_add(&metadata->attrs, attr, body);
}

static void add_auxtrace_info(struct perfdata_metadata *metadata, struct cursor body)
{
	if ((uint32_t)cursor_u64(&body) != PERFDATA_AUXTRACE_INTEL_PT)
		return;
	metadata->has_pt = true;
	for (size_t word = 0; word < PERFDATA_PT_WORDS; word++)
		metadata->pt[word] = cursor_u64(&body);
}

static void add_chunk(struct perfdata_metadata *metadata, struct cursor bytes, struct cursor trace)
{
	struct perfdata_chunk chunk;
	if (perfdata_chunk_parse(bytes, trace, &chunk))
		g_array_append_val(metadata->chunks, chunk);
}

void perfdata_metadata_add_record(struct perfdata_metadata *metadata, struct cursor record,
				  struct cursor payload)
{
	struct cursor body = record;
	struct perf_event_header header;
	cursor_copy(&body, &header, sizeof(header));

	switch (header.type) {
	case PERFDATA_RECORD_ATTR:
		add_attr(metadata, body);
		break;
	case PERFDATA_RECORD_EXTENSION:
		add_extension(metadata, record);
		break;
	case PERFDATA_RECORD_TRACING_DATA:
		perfdata_metadata_add_feature(metadata, PERFDATA_FEATURE_TRACING_DATA, payload);
		break;
	case PERFDATA_RECORD_BUILD_ID:
		add_build_ids(metadata, record);
		break;
	case PERFDATA_RECORD_FEATURE: {
		uint64_t feature = cursor_u64(&body);
		perfdata_metadata_add_feature(metadata, feature, body);
		break;
	}
	case PERFDATA_RECORD_AUXTRACE_INFO:
		add_auxtrace_info(metadata, body);
		break;
	case PERFDATA_RECORD_AUXTRACE:
		add_chunk(metadata, record, payload);
		break;
	default:
		break;
	}
}
