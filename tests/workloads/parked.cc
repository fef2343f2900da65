// SPDX-License-Identifier: GPL-2.0
/*
 * parked WAITERS ROUNDS: waits for the locks of the C++ library, and for Abseil's if it is built
 * with that. parked_rust.rs does the same for parking_lot.
 *
 * Each lock has a scene, and all are played at once. In a round, the thread "first" takes the lock,
 * and keeps it for 200 ms once all the threads "next" sleep in the function wait_SCENE. Each of
 * those then keeps it for 40 ms. Beside them, threads idle in every way that the libraries have.
 *
 * With GATED set, the file "ready" is made once all sleep, and nothing moves until there is "go".
 * Then one more waiter joins each scene, the thread "late".
 */
#include "workload.h"

#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <thread>
#if __cplusplus >= 202002L
#include <barrier>
#include <latch>
#include <semaphore>
#endif
#ifdef WITH_ABSEIL
#include <absl/synchronization/mutex.h>
#include <absl/synchronization/notification.h>
#endif

#define FIRST_MS 200
#define NEXT_MS 40
#define MAX_WAITERS 8

struct Scene;

struct Actor {
	Scene *scene;
	const char *name;
	pthread_t thread;
	volatile int tid;
	long long since;
};

struct Scene {
	const char *name;
	void (*hold)(Actor *), (*wait)(Actor *);
	bool happens_once;
	void (*before)(Actor *); /* a waiter that comes before the round, to be notified in it */
	void (*notify)();
	Actor first, waiters[MAX_WAITERS];
	int nr_waiters;
};

static long nr_waiters, nr_rounds;
static std::atomic<int> nr_ready;

static void add_waiter(Scene *scene, const char *name, void *(*run)(void *))
{
	Actor *actor = &scene->waiters[scene->nr_waiters++];

	*actor = Actor{ scene, name, {}, 0, 0 };
	actor->thread = spawn(run, actor);
	await_call(&actor->tid, SYS_futex);
}

static Actor *enter(void *arg)
{
	Actor *actor = static_cast<Actor *>(arg);

	pthread_setname_np(pthread_self(), actor->name);
	actor->since = now_ns();
	actor->tid = gettid();
	return actor;
}

static void *run_waiter(void *arg)
{
	Actor *actor = enter(arg);

	actor->scene->wait(actor);
	return nullptr;
}

static void *run_notified(void *arg)
{
	Actor *actor = enter(arg);

	actor->scene->before(actor);
	return nullptr;
}

/* These two are called with the lock held. */
[[gnu::noinline]] static bool keep_first(Actor *actor)
{
	Scene *scene = actor->scene;

	if (scene->notify)
		scene->notify();
	for (int i = 0; i < nr_waiters; i++)
		add_waiter(scene, "next", run_waiter);
	if (getenv("GATED")) {
		nr_ready++;
		while (access("go", F_OK))
			sleep_ms(5);
		add_waiter(scene, "late", run_waiter);
	}
	sleep_ms(FIRST_MS);
	return true;
}

[[gnu::noinline]] static void keep_next(Actor *actor, bool has_waited = true)
{
	long long since = now_ns();

	if (has_waited)
		measure("wait", actor->scene->name, actor->since);
	sleep_ms(NEXT_MS);
	measure("hold", actor->scene->name, since);
}

#define SCENE(name, first_guard, next_guard)             \
	[[gnu::noinline]] void hold_##name(Actor *actor) \
	{                                                \
		first_guard;                             \
		keep_first(actor);                       \
	}                                                \
	[[gnu::noinline]] void wait_##name(Actor *actor) \
	{                                                \
		next_guard;                              \
		keep_next(actor);                        \
	}
#define ALONE(lock) std::lock_guard<decltype(lock)> guard(lock)
#define SHARED(lock) std::shared_lock<decltype(lock)> guard(lock)

std::shared_mutex lock_read, lock_write;
std::shared_timed_mutex lock_timed_read, lock_timed_write;
std::timed_mutex lock_timed;
std::recursive_timed_mutex lock_recursive;
std::once_flag lock_once, lock_other_once;

SCENE(read, ALONE(lock_read), SHARED(lock_read))
SCENE(write, SHARED(lock_write), ALONE(lock_write))
SCENE(timed_read, ALONE(lock_timed_read),
      std::shared_lock<std::shared_timed_mutex> guard(lock_timed_read, std::chrono::hours(1)))
SCENE(timed_write, ALONE(lock_timed_write), ALONE(lock_timed_write))
SCENE(timed, ALONE(lock_timed), ALONE(lock_timed))
SCENE(recursive, ALONE(lock_recursive), ALONE(lock_recursive))

[[gnu::noinline]] void wait_once(Actor *actor)
{
	std::call_once(lock_once, keep_first, actor);
	if (actor != &actor->scene->first)
		keep_next(actor);
}

[[gnu::noinline]] void wait_static(Actor *actor)
{
	static bool lock_static = keep_first(actor);

	if (lock_static && actor != &actor->scene->first)
		keep_next(actor);
}

#ifdef WITH_ABSEIL
absl::Mutex lock_absl, lock_absl_read, lock_absl_write, lock_absl_notified;
absl::CondVar notice;

SCENE(absl, absl::MutexLock guard(&lock_absl), absl::MutexLock guard(&lock_absl))
SCENE(absl_read, absl::MutexLock guard(&lock_absl_read),
      absl::ReaderMutexLock guard(&lock_absl_read))
SCENE(absl_write, absl::ReaderMutexLock guard(&lock_absl_write),
      absl::MutexLock guard(&lock_absl_write))
SCENE(absl_notified, absl::MutexLock guard(&lock_absl_notified),
      absl::MutexLock guard(&lock_absl_notified))

[[gnu::noinline]] void idle_until_notified(Actor *actor)
{
	absl::MutexLock guard(&lock_absl_notified);

	notice.Wait(&lock_absl_notified);
	keep_next(actor, false);
}
#endif

#define PLAIN(name)                                                                 \
	{                                                                           \
#name, hold_##name, wait_##name, false, nullptr, nullptr, {}, {}, 0 \
	}
#define ONCE(name)                                                                 \
	{                                                                          \
#name, wait_##name, wait_##name, true, nullptr, nullptr, {}, {}, 0 \
	}

static Scene scenes[] = {
	PLAIN(read),
	PLAIN(write),
	PLAIN(timed_read),
	PLAIN(timed_write),
	PLAIN(timed),
	PLAIN(recursive),
	ONCE(once),
	ONCE(static),
#ifdef WITH_ABSEIL
	PLAIN(absl),
	PLAIN(absl_read),
	PLAIN(absl_write),
	{ "absl_notified",
	  hold_absl_notified,
	  wait_absl_notified,
	  false,
	  idle_until_notified,
	  [] { notice.Signal(); },
	  {},
	  {},
	  0 },
#endif
};

static void *play(void *arg)
{
	Scene *scene = enter(arg)->scene;

	for (int round = 0; round < (scene->happens_once ? 1 : nr_rounds); round++) {
		scene->nr_waiters = 0;
		if (scene->before)
			add_waiter(scene, "next", run_notified);
		scene->hold(&scene->first);
		for (int i = 0; i < scene->nr_waiters; i++)
			pthread_join(scene->waiters[i].thread, nullptr);
	}
	return nullptr;
}

static volatile int idler_tid;

/* It sleeps there until the program ends. */
#define IDLE(name, ...)                                             \
	do {                                                        \
		struct name {                                       \
			[[gnu::noinline]] static void *idle(void *) \
			{                                           \
				idler_tid = gettid();               \
				__VA_ARGS__;                        \
				abort();                            \
			}                                           \
		};                                                  \
		idler_tid = 0;                                      \
		spawn(name::idle, nullptr);                         \
		await_sleep(&idler_tid);                            \
	} while (0)

static void start_pool()
{
	IDLE(at_condition, std::mutex m; std::unique_lock<std::mutex> guard(m);
	     std::condition_variable().wait(guard, [] { return false; }));
	IDLE(at_future, std::promise<void> promise; promise.get_future().wait());
#if __cplusplus >= 202002L
	IDLE(at_latch, std::latch(1).wait());
	IDLE(at_barrier, std::barrier<>(2).arrive_and_wait());
	IDLE(at_semaphore, std::counting_semaphore<8>(0).acquire());
#endif
#ifdef WITH_ABSEIL
	static bool never;

	IDLE(at_cond_var, absl::Mutex m; m.Lock(); absl::CondVar().Wait(&m));
	IDLE(at_await, absl::Mutex m; m.Lock(); m.Await(absl::Condition(&never)));
	IDLE(at_lock_when, absl::Mutex().LockWhen(absl::Condition(&never)));
	IDLE(at_notification, absl::Notification().WaitForNotification());
#endif
}

int main(int argc, char **argv)
{
	const int nr_scenes = sizeof(scenes) / sizeof(*scenes);

	nr_waiters = number_arg(argc, argv, 1, 1);
	nr_rounds = number_arg(argc, argv, 2, 1);
	must(nr_waiters + 2 <= MAX_WAITERS);
	start_pool();
	for (Scene &scene : scenes) {
		scene.first = Actor{ &scene, "first", {}, 0, 0 };
		scene.first.thread = spawn(play, &scene.first);
	}
	while (getenv("GATED") && nr_ready < nr_scenes)
		sleep_ms(1);
	if (getenv("GATED"))
		must(!close(creat("ready", 0644)));
	if (getenv("STRANGER")) {
		await_call(&scenes[6].waiters[0].tid, SYS_futex);
		sleep_ms(FIRST_MS / 4);
		std::call_once(lock_other_once, [] {});
	}
	for (Scene &scene : scenes)
		pthread_join(scene.first.thread, nullptr);
	_exit(0);
}
