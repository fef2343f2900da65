// SPDX-License-Identifier: GPL-2.0
/*
 * busy_locks [SECONDS]: three crowds, each at a mutex of its own, with tens of thousands of waits.
 * Those at brief_lock are far shorter than the time between two looks, and those at slow_lock
 * longer. Each thread measures the sum of its waits, by its lock's name.
 */
#include "scene.h"

pthread_mutex_t brief_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t middle_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t slow_lock = PTHREAD_MUTEX_INITIALIZER;

static long long deadline;

static void take_turns(pthread_mutex_t *lock, const char *name, int hold_us, int pause_us)
{
	long long waited = 0;

	for (long long start = now_ns(); start < deadline; start = now_ns()) {
		pthread_mutex_lock(lock);
		waited += now_ns() - start;
		usleep(hold_us);
		pthread_mutex_unlock(lock);
		usleep(pause_us);
	}
	measure("wait", name, now_ns() - waited);
}

NAMED void hold_briefly(void)
{
	take_turns(&brief_lock, "brief_lock", 50, 50);
}

NAMED void hold_a_while(void)
{
	take_turns(&middle_lock, "middle_lock", 1000, 500);
}

NAMED void hold_long(void)
{
	take_turns(&slow_lock, "slow_lock", 20000, 2000);
}

int main(int argc, char **argv)
{
	deadline = now_ns() + number_arg(argc, argv, 1, 5) * 1000000000LL;
	for (int i = 0; i < 6; i++)
		start_thread("brief", hold_briefly);
	for (int i = 0; i < 4; i++)
		start_thread("middle", hold_a_while);
	for (int i = 0; i < 3; i++)
		start_thread("slow", hold_long);
	join_actors(0);
	return 0;
}
