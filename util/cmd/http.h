/* SPDX-License-Identifier: GPL-2.0 */
/* A server of one page, /metrics, that runs in the caller's own loop. */
#ifndef PERF_LOCKS_CMD_HTTP_H
#define PERF_LOCKS_CMD_HTTP_H

#include <netdb.h>
#include <stdio.h>

struct http;

/* "PORT", "HOST:PORT" or "[HOST]:PORT", in numbers. NULL if it is none; else for freeaddrinfo(). */
struct addrinfo *http__parse_address(const char *address);
int http__listen(const char *address, int (*write)(FILE *out, void *context), void *context,
		 struct http **out);
/* Call http__run() when this can be read, and once a second or so. */
int http__fd(struct http *http);
void http__run(struct http *http);
void http__close(struct http *http);

#endif
