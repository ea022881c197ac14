/* The text of an outline's rows, with the marks of the tree format, and of a pane's. */
#pragma once

#include "view/browse/outline.h"
#include "view/browse/pane.h"

/* Appends the time and took columns, which are NODE_COLUMNS_WIDTH wide. */
enum { NODE_COLUMNS_WIDTH = 20 };
void node_append_columns(const struct node *node, const struct timeline_facts *facts, GString *out);
/* A call's function, or the text of any other node but a run. */
void node_append_name(const struct node *node, GString *out);
/* The name with its marks, and what a fold hides. */
void lane_append_label(const struct lane *lane, uint32_t index, GString *out);

void pane_append_heading(const struct pane *pane, GString *out);
/* The columns, which end where the heading's title starts; and the indented name. */
void pane_append_columns(const struct pane *pane, int index, GString *out);
void pane_append_label(const struct pane *pane, int index, GString *out);
