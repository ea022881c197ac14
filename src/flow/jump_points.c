#include "flow/jump_points.h"

static uint64_t serial_at(const struct call_stack *stack, uint32_t depth)
{
	return depth ? stack->frames[depth - 1].serial : 0;
}

static bool is_open(const struct call_stack *stack, const struct jump_point *point)
{
	return point->depth <= stack->depth && serial_at(stack, point->depth) == point->serial;
}

static const struct jump_point *point_at(const struct call_stack *stack, guint index)
{
	return &g_array_index(stack->jump_points, struct jump_point, index);
}

/* Points are kept in the order of their depths, so those of closed frames are at the end. */
static guint count_open(const struct call_stack *stack)
{
	guint count = stack->jump_points ? stack->jump_points->len : 0;
	while (count && !is_open(stack, point_at(stack, count - 1)))
		count--;
	return count;
}

void jump_points_add(struct call_stack *stack)
{
	uint32_t depth = stack->depth - 1;
	const struct jump_point point = { stack->frames[depth].return_address, depth,
					  serial_at(stack, depth) };
	if (!stack->jump_points)
		stack->jump_points = g_array_new(false, false, sizeof(point));
	g_array_set_size(stack->jump_points, count_open(stack));
	for (guint i = stack->jump_points->len; i && point_at(stack, i - 1)->depth == depth; i--) {
		if (point_at(stack, i - 1)->address == point.address)
			return;
	}
	g_array_append_val(stack->jump_points, point);
}

const struct jump_point *jump_points_find(const struct call_stack *stack, uint64_t address,
					  bool *is_ambiguous_ret)
{
	const struct jump_point *found = NULL;
	*is_ambiguous_ret = false;
	for (guint i = count_open(stack); i && !*is_ambiguous_ret; i--) {
		const struct jump_point *point = point_at(stack, i - 1);
		if (point->address != address)
			continue;
		*is_ambiguous_ret = found;
		found = found ? found : point;
	}
	return found;
}

const struct jump_point *jump_points_last(const struct call_stack *stack)
{
	guint count = count_open(stack);
	return count ? point_at(stack, count - 1) : NULL;
}
