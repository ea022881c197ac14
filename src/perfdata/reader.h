/*
 * One pass over a recording's kernel records in time order.
 *
 * Rings are written out in turn, so records are held until the round after theirs has ended.
 * Records with equal times, and those without a time, keep their order.
 */
#pragma once

#include "base/task_pool.h"
#include "perfdata/file.h"
#include "perfdata/record.h"

struct perfdata_reader;

/* `pool`, unless NULL, is the caller's own, and gathers each round while the last is read. */
struct perfdata_reader *perfdata_reader_create(struct perfdata_file *file, struct task_pool *pool);
void perfdata_reader_destroy(struct perfdata_reader *reader);

/*
 * False at the end, which for a growing file is only for now. What `ret` points to lasts until
 * the next call.
 */
bool perfdata_reader_next(struct perfdata_reader *reader, struct perfdata_record *ret);

/* For taking many at once: the next records that are at hand, if any, and a step over some. */
size_t perfdata_reader_peek(const struct perfdata_reader *reader, const struct timed_record **ret);
void perfdata_reader_pass(struct perfdata_reader *reader, size_t count);

/* Whether the file may grow, and a short wait for that. No other reader may be behind this one. */
bool perfdata_reader_expects_more(const struct perfdata_reader *reader);
void perfdata_reader_await(struct perfdata_reader *reader, unsigned timeout_ms);

/* How many records so far were too short or of an undeclared event, and so passed over. */
uint64_t perfdata_reader_malformed(const struct perfdata_reader *reader);
