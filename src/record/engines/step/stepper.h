/*
 * Decides at each of a tracer's stops how the thread goes on, and records it. A thread is either
 * stepped, with its instructions and syscalls recorded, or runs free, with only its sideband.
 *
 * The stepper uses debug register 3, and leaves the other bits of register 7 alone.
 */
#pragma once

#include "record/core/engine.h"
#include "record/ptrace/tracer.h"

/* Chooses what is stepped. Each function is optional, and is called with the thread stopped. */
struct stepper_hooks {
	/*
	 * Every stop but the trap that ends a step, also while detaching. The sideband of a stop
	 * other than a signal has been written. It may change the registers. True claims a signal,
	 * which is then neither recorded nor delivered.
	 */
	bool (*at_stop)(void *context, const struct tracer_stop *stop);
	/* A stepped thread is about to run the instruction at rip. May come twice for one. */
	void (*before_step)(void *context, struct tracee *tracee,
			    const struct user_regs_struct *registers);
	/* It stands at a signal handler's first instruction; `before_step` follows. */
	void (*enter_handler)(void *context, struct tracee *tracee,
			      const struct user_regs_struct *registers);
	/* Takes the hooks' own patches out of code that was just read from a process. */
	void (*unpatch)(void *context, pid_t pid, uint64_t address, uint8_t *bytes, size_t size);
	void *context;
};

/*
 * Borrows all but `hooks`, which it copies. With hooks, every thread starts free, whatever its
 * parent does; with NULL, every thread is stepped.
 */
struct stepper *stepper_create(const struct engine_request *request, struct tracer *tracer,
			       struct sink *sink, const struct stepper_hooks *hooks);
void stepper_destroy(struct stepper *stepper);

/* These are for the hooks, and the thread they were called for. */
void stepper_record(struct stepper *stepper, struct tracee *tracee);
void stepper_release(struct stepper *stepper, struct tracee *tracee);
bool stepper_is_recording(const struct tracee *tracee);
/* The time for a record that is written now: after all trace so far, before all that follows. */
uint64_t stepper_now(struct stepper *stepper);

/* Takes every stop. */
void stepper_take_stop(struct stepper *stepper, const struct tracer_stop *stop);
/* Between the tracer's runs: writes the trace so far. */
void stepper_end_round(struct stepper *stepper);
/* As tracer_detach_with, and completes the trace. The handler must pass each stop on to here. */
unsigned stepper_detach(struct stepper *stepper, tracer_handler *handler, void *context);

uint64_t stepper_instruction_count(const struct stepper *stepper);
/* As stop_log_survey. */
void stepper_survey(struct stepper *stepper, const struct engine_request *request,
		    const struct target *target);
