// SPDX-License-Identifier: GPL-2.0
/*
 * libuv's pool of threads. Its queues and its workers' function are static, and have no symbols.
 * But the exported uv_queue_work() leads to the code that posts a request, which names the queues
 * among its variables. A worker's function is the one that names them too, and begins a thread.
 */
#include "runtime/native/libuv.h"
#include "runtime/runtime.h"

#define POSTS "uv_queue_work"
#define CALLS_TO_POST 2
#define LONGEST_FUNCTION 2048
#define LEAST_IN_COMMON 3

/* The end of struct uv__work. A link points at the next one's link. */
struct request {
	u64 work, done, loop;
	u64 next, previous;
};

static void list_variables(struct binary *binary, u64 start, int depth, u64_vec *variables)
{
	struct code code = binary__code_from(binary, start, LONGEST_FUNCTION);
	struct insn insn;

	while (arch__decode(&code, &insn) && binary__function_start(binary, insn.addr) == start) {
		bool is_call = insn.kind == INSN_CALL || insn.kind == INSN_JUMP;

		if (is_call && depth && insn.operand != start &&
		    binary__function_start(binary, insn.operand) == insn.operand)
			list_variables(binary, insn.operand, depth - 1, variables);
		/* What has no bytes in the file begins as zeros. */
		if ((insn.kind == INSN_TAKE_ADDRESS || insn.kind == INSN_USE_CONSTANT) &&
		    binary__has_address(binary, insn.operand) &&
		    !binary__bytes(binary, insn.operand, 1) &&
		    !u64_vec__has(variables, insn.operand))
			vec__push(variables, insn.operand);
	}
}

static u64_vec variables_of_posting(struct binary *binary)
{
	const struct binary_symbol *posts = binary__symbol_named(binary, POSTS);
	u64_vec variables = {};

	if (posts)
		list_variables(binary, posts->start, CALLS_TO_POST, &variables);
	return variables;
}

static bool serves_queue(struct binary *binary, u64 function)
{
	u64_vec posted = variables_of_posting(binary), own = {};
	size_t nr = 0;

	if (posted.nr)
		list_variables(binary, function, 0, &own);
	vec__for_each(variable, &own)
		nr += u64_vec__has(&posted, *variable);
	vec__free(&posted);
	vec__free(&own);
	return nr >= LEAST_IN_COMMON;
}

void libuv__find_queues(const struct process *process, u64_vec *heads)
{
	vec__for_each(object, &process->objects) {
		u64_vec variables = variables_of_posting(object->file->binary);

		vec__for_each(variable, &variables)
			vec__push(heads, *variable + object->bias);
		vec__free(&variables);
	}
}

/* The list is read without its lock, so each link is checked by the one back. */
void libuv__list_requests(u32 pid, u64 head, u64_vec *requests, size_t most)
{
	const size_t link = offsetof(struct request, next);
	u64 previous = head, at = process__read_number(pid, head, sizeof(at));
	struct request request;

	for (size_t i = 0; at != head && requests->nr < most && i <= most; i++) {
		if (process__read(pid, at - link, &request, sizeof(request)) != sizeof(request) ||
		    request.previous != previous)
			return;
		/* One entry only stands for the queue of slow requests, and lies beside the head.
		 */
		if (at - head + LONGEST_FUNCTION > 2 * LONGEST_FUNCTION && request.work &&
		    request.loop && !u64_vec__has(requests, at))
			vec__push(requests, at);
		previous = at;
		at = request.next;
	}
}

const struct runtime libuv_runtime = { .name = "libuv", .serves_queue = serves_queue };
