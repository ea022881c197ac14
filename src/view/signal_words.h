/* Signals and exit statuses in words. */
#pragma once

#include "timeline/sideband.h"

/* Appends `SIGSEGV`, or `signal 70` for a number that has no name. */
void signal_append_name(int number, GString *out);

/* A field of a siginfo. */
struct signal_field {
	/* Its name in C, and its key in JSON. The key is NULL if JSON leaves the field out. */
	const char *name, *key;
	int64_t number;
	const char *word; /* what the number stands for, or NULL */
	enum signal_field_form {
		SIGNAL_FIELD_DECIMAL,
		SIGNAL_FIELD_HEX,
		SIGNAL_FIELD_ADDRESS,
		SIGNAL_FIELD_SYSCALL,
		SIGNAL_FIELD_TICKS,
	} form;
};

enum { SIGNAL_FIELDS_MAX = 8 };

/* Returns how many fields after si_signo are both meaningful and on record. */
size_t signal_fields(const struct signal_delivery *signal,
		     struct signal_field ret[SIGNAL_FIELDS_MAX]);

/* Appends `{si_signo=SIGTERM, si_code=SI_USER, si_pid=12, si_uid=0}`. */
void signal_append_info(const struct signal_delivery *signal, GString *out);
/* For a fault whose instruction is on record: appends the JSON key `instruction`. */
void signal_append_json_instruction(const struct signal_delivery *signal, GString *out);
/* Appends `SIGSEGV at 0x10 in parse (app.c:12)` or `SIGCHLD from pid 12, exited with 3`. */
void signal_append_description(const struct signal_delivery *signal, GString *out);
/* Appends `exited with 1` or `killed by SIGSEGV (core dumped)`; `exited` for a status of -1. */
void wait_status_append_description(int32_t status, GString *out);
