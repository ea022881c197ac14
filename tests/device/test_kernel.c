/* The device must refuse what the kernel refuses, or the tests that stand on it prove little. */
#include "driver.h"
#include "kernel.h"

#include <errno.h>
#include <poll.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum { PT_TYPE = 77, DEFAULT_CONFIG = 0x300e601, COMMAND = 1 << 22 };
enum { READ_WRITE = PROT_READ | PROT_WRITE };

static const uint8_t psb[] = { 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
			       2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82 };
static const uint8_t tip[] = { 0x2d, 0x34, 0x12 };

static int set_up(void **state)
{
	struct kernel *kernel = device_resize(NULL, sizeof(*kernel));
	*kernel = (struct kernel){
		.scenario = { .paranoid = -1, .locked_pages = -1 },
		.machine = { .has_pt = true,
			     .pt_type = PT_TYPE,
			     .processors = 2,
			     .config_bits = 0xf7bee03,
			     .mtc_periods = 0x249,
			     .psb_periods = 0x3f },
		.replay = { .scenario = &kernel->scenario, .recording = &kernel->recording },
	};
	*state = kernel;
	return 0;
}

static int tear_down(void **state)
{
	struct kernel *kernel = *state;
	while (kernel->events) {
		struct event *event = kernel->events;
		if (event->owns_ring)
			kernel_unmap(kernel, event->ring->main.theirs);
		close(event->fd);
		kernel_close(kernel, event);
	}
	free(kernel->replay.positions);
	free(kernel);
	return 0;
}

static struct perf_event_attr pt_attr(uint64_t config)
{
	return (struct perf_event_attr){
		.type = PT_TYPE, .size = PERF_ATTR_SIZE_VER5, .config = config, .exclude_kernel = 1
	};
}

static int try_open(struct kernel *kernel, struct perf_event_attr attr, int cpu)
{
	return kernel_open(kernel, &(struct open_request){ &attr, COMMAND, cpu, -1, 0 });
}

static int try_map(struct kernel *kernel, struct event *event, size_t pages, size_t first_page)
{
	void *mapping;
	struct map_request request = { pages * PAGE_BYTES, READ_WRITE, MAP_SHARED,
				       first_page * PAGE_BYTES };
	return kernel_map(kernel, event, &request, &mapping);
}

static void place_aux(struct event *event, size_t pages, size_t first_page)
{
	event->ring->control->aux_offset = first_page * PAGE_BYTES;
	event->ring->control->aux_size = pages * PAGE_BYTES;
}

/* One page of data and four of trace. */
static struct event *open_with_rings(struct kernel *kernel)
{
	struct event *event = kernel_event(kernel, try_open(kernel, pt_attr(DEFAULT_CONFIG), 0));
	assert_int_equal(try_map(kernel, event, 2, 0), 0);
	place_aux(event, 4, 2);
	assert_int_equal(try_map(kernel, event, 4, 2), 0);
	return event;
}

static void emit_tips(struct kernel *kernel, struct event *event, int count)
{
	for (int i = 0; i < count; i++)
		driver_emit(&kernel->scenario, event, tip, sizeof(tip), false);
}

/* The last word of the newest record: the flags, if that is an AUX record. */
static uint64_t last_flags(const struct ring *ring)
{
	uint64_t flags;
	memcpy(&flags, ring->main.ours + PAGE_BYTES + ring->head - sizeof(flags), sizeof(flags));
	return flags;
}

static void test_config_is_checked_against_the_capabilities(void **state)
{
	static const uint64_t refused[] = {
		0x2400,			  /* branch without pt */
		0x2601 | 1 << 14,	  /* an MTC period outside the mask */
		0x2401 | 6 << 24,	  /* likewise a PSB period */
		DEFAULT_CONFIG | 1 << 12, /* PTWRITE, which this processor lacks */
	};
	for (size_t i = 0; i < sizeof(refused) / sizeof(*refused); i++)
		assert_int_equal(try_open(*state, pt_attr(refused[i]), 0), -EINVAL);
	assert_int_equal(try_open(*state, pt_attr(DEFAULT_CONFIG), 2), -EINVAL);
	assert_true(try_open(*state, pt_attr(DEFAULT_CONFIG), 0) >= 0);
}

static void test_a_task_has_one_pt_event_on_each_processor(void **state)
{
	assert_true(try_open(*state, pt_attr(0), 0) >= 0);
	assert_int_equal(try_open(*state, pt_attr(0), 0), -EBUSY);
	assert_int_equal(try_open(*state, pt_attr(0), -1), -EBUSY);
	assert_true(try_open(*state, pt_attr(0), 1) >= 0);
}

static void test_an_attr_from_the_future_is_too_big(void **state)
{
	union {
		struct perf_event_attr attr;
		uint8_t bytes[256];
	} future = { .bytes = { [200] = 1 } };
	future.attr = pt_attr(0);
	future.attr.size = sizeof(future);
	struct open_request request = { &future.attr, COMMAND, 0, -1, 0 };
	assert_int_equal(kernel_open(*state, &request), -E2BIG);
	assert_int_equal(future.attr.size, 128);
}

static void test_rings_are_mapped_in_order_and_within_the_limit(void **state)
{
	struct kernel *kernel = *state;
	kernel->scenario.locked_pages = 7;
	struct event *event = kernel_event(kernel, try_open(kernel, pt_attr(0), 0));
	assert_int_equal(try_map(kernel, event, 4, 3), -EINVAL);
	assert_int_equal(try_map(kernel, event, 4, 0), -EINVAL);
	assert_int_equal(try_map(kernel, event, 9, 0), -EPERM);
	assert_int_equal(try_map(kernel, event, 3, 0), 0);
	assert_int_equal(try_map(kernel, event, 4, 3), -EINVAL);
	place_aux(event, 4, 2);
	assert_int_equal(try_map(kernel, event, 4, 2), -EINVAL);
	place_aux(event, 3, 3);
	assert_int_equal(try_map(kernel, event, 3, 3), -EINVAL);
	place_aux(event, 8, 3);
	assert_int_equal(try_map(kernel, event, 8, 3), -EPERM);
	place_aux(event, 4, 3);
	assert_int_equal(try_map(kernel, event, 4, 3), 0);
}

static void test_output_goes_only_to_a_ring_of_the_same_processor(void **state)
{
	struct kernel *kernel = *state;
	struct perf_event_attr dummy = { .type = PERF_TYPE_SOFTWARE };
	struct event *pt = kernel_event(kernel, try_open(kernel, pt_attr(0), 0));
	struct event *same = kernel_event(kernel, try_open(kernel, dummy, 0));
	struct event *other = kernel_event(kernel, try_open(kernel, dummy, 1));
	assert_int_equal(kernel_ioctl(kernel, same, PERF_EVENT_IOC_SET_OUTPUT, pt->fd), -EINVAL);
	assert_int_equal(try_map(kernel, pt, 2, 0), 0);
	assert_int_equal(kernel_ioctl(kernel, other, PERF_EVENT_IOC_SET_OUTPUT, pt->fd), -EINVAL);
	assert_int_equal(kernel_ioctl(kernel, same, PERF_EVENT_IOC_SET_OUTPUT, pt->fd), 0);
}

static void test_the_head_moves_at_watermarks_and_stops(void **state)
{
	struct event *event = open_with_rings(*state);
	emit_tips(*state, event, 2000);
	assert_int_equal(event->ring->control->aux_head, 0);
	assert_int_equal(kernel_poll(*state, event), 0);
	emit_tips(*state, event, 1000);
	assert_in_range(event->ring->control->aux_head, 2 * PAGE_BYTES, 2 * PAGE_BYTES + 16);
	assert_int_equal(kernel_poll(*state, event), POLLIN);
	assert_int_equal(kernel_poll(*state, event), 0);
	driver_stop(event);
	assert_int_equal(event->ring->control->aux_head, 3000 * sizeof(tip));
}

static void test_a_full_ring_stays_off_until_drained_and_enabled(void **state)
{
	struct kernel *kernel = *state;
	struct event *event = open_with_rings(kernel);
	struct ring *ring = event->ring;
	emit_tips(kernel, event, 6000);
	uint64_t full = ring->control->aux_head;
	assert_int_equal(last_flags(ring), PERF_AUX_FLAG_TRUNCATED);
	driver_enable(event);
	assert_false(event->enabled);

	ring->control->aux_tail = full;
	driver_emit(&kernel->scenario, event, psb, sizeof(psb), false);
	driver_enable(event);
	emit_tips(kernel, event, 1);
	assert_int_equal(ring->aux_written, full);
	driver_emit(&kernel->scenario, event, psb, sizeof(psb), false);
	assert_int_equal(ring->aux_written, full);
	/* A restart has no PSB, and its address comes in a TIP.PGE. */
	driver_emit(&kernel->scenario, event, (uint8_t[]){ 0x3d, 0x34, 0x12 }, 3, false);
	assert_int_equal(ring->aux_written, full + 3);
	assert_int_equal(ring->aux.ours[full % ring->aux.size], 0x31);
}

static void test_vmx_gives_empty_partial_stretches(void **state)
{
	struct kernel *kernel = *state;
	struct event *event = open_with_rings(kernel);
	driver_emit(&kernel->scenario, event, psb, sizeof(psb), true);
	driver_stop(event);
	assert_int_equal(event->ring->control->aux_head, 0);
	assert_int_equal(last_flags(event->ring), PERF_AUX_FLAG_PARTIAL);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_config_is_checked_against_the_capabilities),
		TEST(test_a_task_has_one_pt_event_on_each_processor),
		TEST(test_an_attr_from_the_future_is_too_big),
		TEST(test_rings_are_mapped_in_order_and_within_the_limit),
		TEST(test_output_goes_only_to_a_ring_of_the_same_processor),
		TEST(test_the_head_moves_at_watermarks_and_stops),
		TEST(test_a_full_ring_stays_off_until_drained_and_enabled),
		TEST(test_vmx_gives_empty_partial_stretches),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
