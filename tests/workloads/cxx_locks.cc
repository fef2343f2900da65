// SPDX-License-Identifier: GPL-2.0
/*
 * cxx_locks: five waits of 100 ms for a std::mutex and five for a std::shared_mutex, amid
 * exceptions; then one for a std::future.
 */
#include "workload.h"

#include <future>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <thread>
#include <unistd.h>

namespace bank
{
std::mutex ledger_mutex;
std::shared_mutex rates_mutex;
volatile int waiter_tid;

struct Account {
	__attribute__((noinline)) void deposit()
	{
		std::lock_guard<std::mutex> guard(ledger_mutex);

		throw std::runtime_error("unwound through the guard");
	}

	__attribute__((noinline)) void quote()
	{
		std::shared_lock<std::shared_mutex> guard(rates_mutex);

		throw std::runtime_error("unwound through the guard");
	}
};

template <typename Mutex> bool contend(Mutex &mutex, void (Account::*call)())
{
	bool caught = false;

	mutex.lock();
	waiter_tid = 0;
	std::thread waiter([&] {
		long long start = now_ns();

		waiter_tid = gettid();
		try {
			(Account().*call)();
		} catch (const std::runtime_error &) {
			caught = true;
		}
		measure("wait", "contend", start);
	});
	await_sleep(&waiter_tid);
	sleep_ms(100);
	mutex.unlock();
	waiter.join();
	return caught;
}

__attribute__((noinline)) int await_audit()
{
	std::promise<int> verdict;
	std::future<int> future = verdict.get_future();
	const int tid = gettid();
	long long start = now_ns();
	std::thread auditor([&] {
		await_call(&tid, SYS_futex);
		sleep_ms(100);
		verdict.set_value(0);
	});
	int faults = future.get();

	measure("wait", __func__, start);
	auditor.join();
	return faults;
}
} // namespace bank

static void *wait_for_ever(void *)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&mutex);
	bank::waiter_tid = gettid();
	for (;;)
		pthread_cond_wait(&never, &mutex);
}

int main()
{
	pthread_t cancelled = spawn(wait_for_ever, nullptr);
	void *result = nullptr;

	/* Cancellation unwinds through the very function that is probed. */
	await_sleep(&bank::waiter_tid);
	must(!pthread_cancel(cancelled) && !pthread_join(cancelled, &result) &&
	     result == PTHREAD_CANCELED);
	for (int i = 0; i < 5; i++)
		must(bank::contend(bank::ledger_mutex, &bank::Account::deposit) &&
		     bank::contend(bank::rates_mutex, &bank::Account::quote));
	return bank::await_audit();
}
