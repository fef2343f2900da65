// SPDX-License-Identifier: GPL-2.0
/*
 * Connections are few, so silent ones could keep a scraper out. A time limit does not stop that,
 * since they can come again at once. So a new connection is always taken, and past MAX_CONNECTIONS
 * it ends the one that has gone longest without a request.
 */
#include "cmd/http.h"
#include "base/intern.h"
#include "base/library.h"
#include "base/map.h"
#include "base/msg.h"
#include "base/text.h"
#include "base/units.h"

#include <errno.h>
#include <microhttpd.h>
#include <string.h>
#include <unistd.h>

#define MAX_CONNECTIONS 64U
#define REQUEST_BYTES ((size_t)16 * 1024)
/* Longer than the usual time between scrapes. */
#define IDLE_SECONDS 150U

/* It brings a library for TLS with it, and eight more. */
/* clang-format off */
#define FUNCTIONS(X) \
	X(MHD_add_response_header) X(MHD_create_response_from_buffer) X(MHD_destroy_response) \
	X(MHD_get_connection_info) X(MHD_get_daemon_info) X(MHD_get_timeout) \
	X(MHD_queue_response) X(MHD_run) X(MHD_start_daemon) \
	X(MHD_stop_daemon)
/* clang-format on */
DEFINE_LIBRARY(mhd, "libmicrohttpd.so.12", FUNCTIONS)

struct http {
	struct MHD_Daemon *daemon;
	int (*write)(FILE *out, void *context);
	void *context;
	struct map clients; /* by socket, with no value; the most lately used is last */
};

static int socket_of(struct MHD_Connection *connection)
{
	return mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}

/* NULL for one that has been ended. */
static void *client_of(struct http *http, struct MHD_Connection *connection)
{
	int fd = socket_of(connection);

	return map__find(&http->clients, &fd, sizeof(fd));
}

static void on_connection(void *context, struct MHD_Connection *connection,
			  void **state __maybe_unused, enum MHD_ConnectionNotificationCode event)
{
	struct http *http = context;
	void *client = client_of(http, connection);
	int fd = socket_of(connection);

	if (client)
		map__remove(&http->clients, client);
	if (event != MHD_CONNECTION_NOTIFY_STARTED)
		return;
	if (map__size(&http->clients) == MAX_CONNECTIONS) {
		void *oldest = map__next(&http->clients, NULL);

		/* The library then sees the end of the stream, and closes the socket itself. */
		shutdown(*(const int *)map__key(oldest), SHUT_RDWR);
		map__remove(&http->clients, oldest);
	}
	map__add(&http->clients, &fd, sizeof(fd), 0);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version __maybe_unused,
			      const char *body __maybe_unused, size_t *body_size, void **state)
{
	bool is_get = !strcmp(method, MHD_HTTP_METHOD_GET) || !strcmp(method, MHD_HTTP_METHOD_HEAD);
	unsigned int status = MHD_HTTP_OK;
	struct MHD_Response *response;
	struct http *http = context;
	struct text_buffer page;
	enum MHD_Result result;
	void *client;

	/* An answer before the request's end makes the library close the connection. */
	if (is_get && (!*state || *body_size)) {
		*state = http;
		*body_size = 0;
		return MHD_YES;
	}
	client = client_of(http, connection);
	if (client)
		map__move_to_end(&http->clients, client);
	text__open(&page);
	if (!is_get)
		status = MHD_HTTP_METHOD_NOT_ALLOWED;
	else if (strcmp(url, "/metrics"))
		status = MHD_HTTP_NOT_FOUND;
	else if (http->write(page.file, http->context))
		status = MHD_HTTP_INTERNAL_SERVER_ERROR;
	if (status != MHD_HTTP_OK)
		fputs("perf locks serves GET /metrics\n", page.file);
	text__close(&page);
	response = mhd.MHD_create_response_from_buffer(page.size, page.data, MHD_RESPMEM_MUST_FREE);
	if (!response)
		out_of_memory();
	mhd.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				    "text/plain; version=0.0.4; charset=utf-8");
	if (!is_get)
		mhd.MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = mhd.MHD_queue_response(connection, status, response);
	mhd.MHD_destroy_response(response);
	return result;
}

static void say_where(int fd)
{
	struct sockaddr_storage bound = {};
	socklen_t size = sizeof(bound);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (!getsockname(fd, (struct sockaddr *)&bound, &size) &&
	    !getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
			 NI_NUMERICHOST | NI_NUMERICSERV))
		pr_info(strchr(host, ':') ? "serving http://[%s]:%s/metrics" :
					    "serving http://%s:%s/metrics",
			host, port);
}

struct addrinfo *http__parse_address(const char *address)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address,
		   *host = "localhost";
	bool brackets = colon && *address == '[' && colon[-1] == ']';
	struct addrinfo *found;
	u64 number;

	if (colon && colon > address)
		host = intern_n(address + brackets, colon - address - 2 * brackets);
	if (!parse_number(port, 0, 65535, &number) ||
	    getaddrinfo(strcmp(host, "localhost") ? host : "127.0.0.1", port, &hints, &found))
		return NULL;
	return found;
}

static int open_socket(const char *address)
{
	struct addrinfo *found = http__parse_address(address);
	int fd, yes = 1;

	if (!found)
		return fail(EINVAL,
			    "--listen %s: not PORT or ADDRESS:PORT, such as 9747 or 0.0.0.0:9747",
			    address);
	fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) ||
	    bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, SOMAXCONN)) {
		int err = fail_errno("--listen %s", address);

		if (fd >= 0)
			close(fd);
		fd = err;
	}
	freeaddrinfo(found);
	return fd;
}

int http__listen(const char *address, int (*write)(FILE *out, void *context), void *context,
		 struct http **out)
{
	const char *error = mhd__load();
	struct http *http;
	int fd;

	if (error)
		return fail(ENOENT, "--listen %s: %s.\nInstall libmicrohttpd, or use --textfile.",
			    address, error);
	fd = open_socket(address);
	if (fd < 0)
		return fd;
	*out = http = xzalloc(1, sizeof(*http));
	*http = (struct http){ .write = write, .context = context };
	/* The library's own limit leaves room for the connections that are about to be closed. */
	http->daemon = mhd.MHD_start_daemon(
		MHD_USE_EPOLL, 0, NULL, NULL, answer, http, MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, http, MHD_OPTION_CONNECTION_LIMIT,
		2 * MAX_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_BYTES,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (!http->daemon)
		return fail(EIO, "--listen %s: cannot start the HTTP server", address);
	say_where(fd);
	return 0;
}

int http__fd(struct http *http)
{
	return http ? mhd.MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd :
		      -1;
}

void http__run(struct http *http)
{
	MHD_UNSIGNED_LONG_LONG timeout = 0;

	/* A timeout of 0 means that it has work which the descriptor will not announce. */
	for (unsigned int i = 0; http && !timeout && i < MAX_CONNECTIONS; i++) {
		if (mhd.MHD_run(http->daemon) != MHD_YES ||
		    mhd.MHD_get_timeout(http->daemon, &timeout) != MHD_YES)
			break;
	}
}

void http__close(struct http *http)
{
	if (http && http->daemon)
		mhd.MHD_stop_daemon(http->daemon);
	free(http);
}
