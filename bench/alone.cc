// SPDX-License-Identifier: GPL-2.0
/* As alone.c, with a shared_mutex or with Abseil's Mutex. */
#include <chrono>
#include <cstdio>
#include <shared_mutex>
#include <thread>
#include <unistd.h>

#ifdef WITH_ABSEIL
#include <absl/synchronization/mutex.h>

static absl::Mutex lock;
#define HOLD() absl::MutexLock guard(&lock)
#else
static std::shared_mutex lock;
#define HOLD() std::shared_lock<std::shared_mutex> guard(lock)
#endif

int main()
{
	const int pairs = 5000000;

	std::thread(pause).detach();
	const auto start = std::chrono::steady_clock::now();
	for (int i = 0; i < pairs; i++)
		HOLD();
	const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
	printf("%.0f\n", pairs / taken.count());
	return 0;
}
