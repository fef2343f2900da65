/* SPDX-License-Identifier: GPL-2.0 */
/* The full-screen view of top. It draws what the table output prints. */
#ifndef PERF_LOCKS_OUTPUT_SCREEN_H
#define PERF_LOCKS_OUTPUT_SCREEN_H

#include "model/view.h"

enum screen_page {
	PAGE_ROWS,
	PAGE_DETAIL,
	PAGE_HELP,
};

struct screen {
	enum screen_page page;
	size_t selected;
	struct row_key key; /* of that row */
	size_t scroll;	    /* of the other pages */
	char search[64];    /* only rows that have this text */
	bool typing;
};

int screen__open(void);
void screen__close(void);
void screen__draw(struct screen *screen, const struct profile *profile,
		  const struct view_opts *opts, const char *title);
/* Handles the keys that only move about. Returns 0 when no key is left. */
int screen__key(struct screen *screen);

#endif
