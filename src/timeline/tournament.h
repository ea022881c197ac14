/* Finds the earliest of many numbered times as they change. Of equal times, the first wins. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The time of one that no longer takes part. */
#define TOURNAMENT_OUT UINT64_MAX

struct tournament;

/* All start out. */
struct tournament *tournament_create(size_t count);
void tournament_destroy(struct tournament *tournament);

void tournament_set(struct tournament *tournament, size_t index, uint64_t time);
/* SIZE_MAX if all are out. */
size_t tournament_winner(const struct tournament *tournament);
/* The earliest time but the winner's. */
uint64_t tournament_second_time(const struct tournament *tournament);
