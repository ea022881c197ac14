/* Moving about an outline. A row is a node that is neither hidden nor in a fold. Nothing here
 * recurses. */
#pragma once

#include "view/browse/outline.h"

/* These return NO_NODE at the lane's ends. */
uint32_t lane_next_row(const struct lane *lane, uint32_t row);
/* Also takes the lane's count, for its last row. */
uint32_t lane_previous_row(const struct lane *lane, uint32_t row);
/* Goes as far as it can; backwards if `rows` is negative. */
uint32_t lane_move(const struct lane *lane, uint32_t row, int rows);
/* The node itself, the outermost folded frame around it, or the row before a hidden one. */
uint32_t lane_row_of(const struct lane *lane, uint32_t index);
uint32_t lane_depth(const struct lane *lane, uint32_t index);
/* Hidden ones do not count. */
bool lane_has_children(const struct lane *lane, uint32_t index);
/* The nearest call around a node, or NO_NODE. */
uint32_t lane_caller(const struct lane *lane, uint32_t index);

/* Unfolds the frames around a node. */
void lane_reveal(struct lane *lane, uint32_t index);
void lane_set_unfolded(struct lane *lane, uint32_t first, uint32_t end, bool is_unfolded);

/* `parent` may be NO_NODE, for the outermost nodes. NO_NODE if none has a cost. */
uint32_t lane_slowest_child(const struct lane *lane, uint32_t parent,
			    const struct timeline_facts *facts);

struct position {
	uint32_t lane, node;
};

enum quarry { FIND_TEXT, FIND_SYSCALL, FIND_ERROR, FIND_GAP, FIND_LABEL };

struct query {
	enum quarry quarry;
	/* Part of a name or text. Case counts only if it has a capital. Never NULL. */
	const char *text;
	bool is_backward;
	const struct label *label;
};

enum find_result { FOUND_NOTHING, FOUND, FOUND_AFTER_WRAPPING };

/* Moves to the next match, folded away or not, going through the lanes in a circle. */
enum find_result outline_find(const struct outline *outline, const struct query *query,
			      struct position *position);
/* The first call of `main` in the first lane, or else its first node. */
struct position outline_start(const struct outline *outline);
