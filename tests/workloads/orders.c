// SPDX-License-Identifier: GPL-2.0
/*
 * orders VERSION MS: eight threads handle orders for so long, and it prints how many. Beside
 * "slow", there are two fixes: "sharded" has a lock for each of many carts, and "moved" does the
 * I/O without it.
 */
#include "scene.h"

#include <poll.h>

#define NR_CARTS 64

static pthread_mutex_t cart_locks[NR_CARTS];
static bool is_sharded, is_moved;
static long long end;
static long served;

NAMED void await_reply(void)
{
	poll(NULL, 0, 1);
	keep_frame();
}

NAMED void add_up(int steps)
{
	for (int i = 0; i < steps; i++)
		__asm__ volatile("");
}

NAMED void handle_order(pthread_mutex_t *lock)
{
	add_up(400000);
	pthread_mutex_lock(lock);
	add_up(60000);
	if (!is_moved)
		await_reply();
	pthread_mutex_unlock(lock);
	if (is_moved)
		await_reply();
	__atomic_fetch_add(&served, 1, __ATOMIC_RELAXED);
}

static void *serve(void *unused)
{
	for (unsigned int seed = gettid(); now_ns() < end;)
		handle_order(&cart_locks[is_sharded ? rand_r(&seed) % NR_CARTS : 0]);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[8];

	must(argc == 3);
	is_sharded = !strcmp(argv[1], "sharded");
	is_moved = !strcmp(argv[1], "moved");
	end = now_ns() + number_arg(argc, argv, 2, 0) * NS_PER_MS;
	set_priority(PRIORITY_ORDINARY);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = spawn(serve, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		must(!pthread_join(threads[i], NULL));
	printf("%ld\n", served);
	return 0;
}
