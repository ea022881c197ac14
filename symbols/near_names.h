/* Keeps the few names that someone who typed another may have meant. */
#pragma once

struct near_names *near_names_create(const char *wanted);
void near_names_destroy(struct near_names *near);

void near_names_offer(struct near_names *near, const char *name);
/* The nearest first, with commas between them; empty if none is near. To be freed. */
char *near_names_list(const struct near_names *near);
