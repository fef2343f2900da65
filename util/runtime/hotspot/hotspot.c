// SPDX-License-Identifier: GPL-2.0
/*
 * HotSpot. Each thread parks on a condition variable of its own, whatever it waits for. A monitor
 * is known from the thread's structure; all else from the frames, Java's and the machine's.
 */
#include "runtime/hotspot/hotspot.h"
#include "base/intern.h"
#include "base/text.h"

#include <string.h>

#define LOCKS "java.util.concurrent.locks."
#define QUEUED(method) \
	LOCKS "AbstractQueuedSynchronizer" method, LOCKS "AbstractQueuedLongSynchronizer" method
#define TAKES(class) LOCKS class ".lock*", LOCKS class ".tryLock"
#define CONCURRENT "java.util.concurrent."
#define CLASS_INIT "InstanceKlass::initialize_impl"

/* With the locks, what stands to a Java program as the C library does to others. */
static const char *const locking_code[] = {
	(LOCKS "*"),
	"java.lang.Object.wait*",
	"java.lang.Thread.sleep*",
	"java.lang.Thread.join",
	"java.lang.Thread.interrupt*",
	"java.lang.VirtualThread.park*",
	"java.lang.VirtualThread.sleep*",
	"java.lang.System$*",
	"java.util.concurrent.TimeUnit",
	"java.util.concurrent.ForkJoinPool.*anagedBlock",
	"java.io.File*",
	"java.io.RandomAccessFile",
	"java.net.Socket*",
	"jdk.internal.misc.*",
	"sun.misc.Unsafe",
	"sun.nio.ch.*",
	"sun.nio.fs.*",
	NULL,
};

/* The innermost frame that is listed decides. */
static const struct {
	enum primitive primitive;
	const char *lock;
	const char *const *functions;
} waits[] = {
	{ PRIMITIVE_SAFEPOINT, NULL,
	  NAMES("SafepointSynchronize::block", "SafepointMechanism::process*",
		"LinuxWaitBarrier::wait", "VMThread::execute", "MemAllocator::*",
		"ZPageAllocator::alloc_page*", "XPageAllocator::alloc_page*",
		"JVM_GetAndClearReferencePendingList", "JVM_HasReferencePendingList") },
	{ PRIMITIVE_CONDVAR, NULL,
	  NAMES("ObjectMonitor::wait", "JVM_WaitForReferencePendingList") },
	{ PRIMITIVE_MONITOR, NULL, NAMES("ObjectMonitor::enter*", "ObjectMonitor::EnterI") },
	{ PRIMITIVE_SLEEP, NULL, NAMES("java.lang.Thread.sleep*") },
	{ PRIMITIVE_MUTEX, "ReentrantLock", NAMES(TAKES("ReentrantLock")) },
	{ PRIMITIVE_READ_LOCK, "ReentrantReadWriteLock",
	  NAMES(TAKES("ReentrantReadWriteLock$ReadLock")) },
	{ PRIMITIVE_WRITE_LOCK, "ReentrantReadWriteLock",
	  NAMES(TAKES("ReentrantReadWriteLock$WriteLock")) },
	{ PRIMITIVE_READ_LOCK, "StampedLock", NAMES(LOCKS "StampedLock.acquireRead") },
	{ PRIMITIVE_WRITE_LOCK, "StampedLock", NAMES(LOCKS "StampedLock.acquireWrite") },
};

bool hotspot__name_frame(struct hotspot *hs, struct user_frame *frame, u64 method)
{
	const char *name = hotspot__method_name(hs, method);

	if (!name)
		return false;
	frame->function = frame->frame.name = name;
	frame->is_locking = function_is_listed(name, locking_code);
	frame->frame.is_library =
		function_is_listed(name, NAMES("java.*", "javax.*", "jdk.*", "sun.*", "com.sun.*"));
	if (!frame->frame.is_library) {
		frame->package = hotspot__library_of(hs, hotspot__class_of_method(hs, method));
		frame->frame.is_library = !!frame->package;
	}
	/* Java's own traces leave these out too. */
	frame->is_glue = strstr(name, "$$Lambda") || starts_with(name, "java.lang.invoke.");
	return true;
}

static bool lies_in(const struct loaded_object *object)
{
	return !strcmp(object->file->name, "libjvm.so");
}

static bool is_glue(struct mapped_file *file, struct user_frame *frame __maybe_unused)
{
	return file->vm == &hotspot_runtime ||
	       function_is_listed(file->name,
				  NAMES("libjava.so", "libnio.so", "libnet.so", "libjli.so"));
}

static bool is_in(const struct user_frame *frame, const char *const *functions)
{
	return frame->function && function_is_listed(frame->function, functions);
}

/* Whether a frame above the caller is in one of these. */
static bool passes(const struct user_frame *const *frames, size_t nr, const char *const *functions)
{
	for (size_t i = 0; i < nr && runtime__is_internal(frames[i]); i++) {
		if (is_in(frames[i], functions))
			return true;
	}
	return false;
}

/* The index in waits[], or -1. */
static int find_wait(const struct user_frame *const *frames, size_t nr)
{
	for (size_t i = 0; i < nr && runtime__is_internal(frames[i]); i++) {
		for (size_t k = 0; k < ARRAY_SIZE(waits); k++) {
			if (is_in(frames[i], waits[k].functions))
				return k;
		}
	}
	return -1;
}

static bool has_java_frames(const struct user_frame *const *frames, size_t nr)
{
	for (size_t i = 0; i < nr; i++) {
		if (frames[i]->vm && !frames[i]->is_glue)
			return true;
	}
	return false;
}

/* The initialiser itself has that frame too, but below those of Java. */
static bool waits_for_class(const struct user_frame *const *frames, size_t nr)
{
	for (size_t i = 0; i < nr && frames[i]->is_glue; i++) {
		if (is_in(frames[i], NAMES(CLASS_INIT)))
			return true;
	}
	return false;
}

static enum primitive classify(enum primitive native, const struct user_frame *const *frames,
			       size_t nr)
{
	int index = find_wait(frames, nr);
	enum primitive found = index < 0 ? PRIMITIVE_CONDVAR : waits[index].primitive;

	/* Its service threads, whose mutexes are mostly taken for as long as a safepoint lasts. */
	if (!has_java_frames(frames, nr) && found != PRIMITIVE_MONITOR)
		return passes(frames, nr, NAMES("Unsafe_Park")) ? PRIMITIVE_UNREAD :
								  PRIMITIVE_CONDVAR;
	if (found == PRIMITIVE_CONDVAR && waits_for_class(frames, nr))
		return PRIMITIVE_CLASS_INIT;
	if (found != PRIMITIVE_CONDVAR && found != PRIMITIVE_SLEEP)
		return found;
	/* A condition's wait ends by taking its lock again. */
	if (passes(frames, nr, NAMES(QUEUED(".acquire*"))) &&
	    passes(frames, nr, NAMES(QUEUED("$ConditionObject.await*"))))
		return PRIMITIVE_MUTEX;
	if (passes(frames, nr, NAMES("java.lang.VirtualThread.parkOnCarrierThread")))
		return PRIMITIVE_PINNED;
	return index < 0 && native == PRIMITIVE_MUTEX ? PRIMITIVE_INNER_MUTEX : found;
}

static const char *name_lock(enum primitive primitive, const struct user_frame *const *frames,
			     size_t nr)
{
	int index = find_wait(frames, nr);

	if (primitive == PRIMITIVE_INNER_MUTEX)
		return intern("jvm_internal");
	return index >= 0 && waits[index].primitive == primitive ? intern(waits[index].lock) : NULL;
}

static bool only_wakes(const struct user_frame *const *frames, size_t nr)
{
	return passes(frames, nr,
		      NAMES("JVM_Interrupt", "java.lang.Thread.interrupt*", QUEUED(".acquire*"),
			    QUEUED(".doAcquire*"), QUEUED(".cancelAcquire"),
			    QUEUED(".cleanQueue")));
}

static const struct vm_ops vm_ops = {
	.size = sizeof(struct hotspot),
	.own_lock = PRIMITIVE_MONITOR,
	.lies_in = lies_in,
	.open = hotspot__open,
	.is_glue = is_glue,
	.describe = hotspot__describe,
	.classify = classify,
	.name_lock = name_lock,
	.parks_elsewhere = true,
	.owner = hotspot__owner,
	.find_condition = hotspot__find_condition,
	.find_class_init = hotspot__find_class_init,
	.only_wakes = only_wakes,
	.name_thread = hotspot__name_thread,
};

const struct runtime hotspot_runtime = {
	.name = "jvm",
	.vm = &vm_ops,
	.idle_in = NAMES("java.lang.Thread.join", "java.util.TimerThread.mainLoop",
			 "java.lang.ref.Reference.waitForReferencePendingList",
			 "java.lang.VirtualThread.takeVirtualThreadListToUnblock",
			 "java.util.concurrent.ForkJoinPool.await*",
			 "java.util.concurrent.DelayScheduler.loop", "sun.nio.ch.*.accept"),
	.idle_under = NAMES("*ThreadPoolExecutor.getTask", "*ThreadPoolExecutor.awaitTermination",
			    "java.lang.ref.*ReferenceQueue.remove*"),
	.asks_for = {
		[WANTS_NO_POOL] = NAMES(CONCURRENT "CountDownLatch.*", CONCURRENT "CyclicBarrier.*",
					CONCURRENT "Phaser.*", CONCURRENT "*Delay*Queue.*"),
		[WANTS_SIGNAL] = NAMES("java.lang.Object.wait*", LOCKS "LockSupport.park*"),
		[WANTS_ITEM] = NAMES(CONCURRENT "*que*.take*", CONCURRENT "*Queue.take",
				     CONCURRENT "*que*.poll*", CONCURRENT "*Queue.poll"),
		[WANTS_SHARE] = NAMES(CONCURRENT "Semaphore.*cquire*"),
		[WANTS_ROOM] = NAMES(CONCURRENT "*que*.put*", CONCURRENT "*Queue.put",
				     CONCURRENT "*que*.offer*", CONCURRENT "*Queue.offer"),
		[WANTS_RESULT] = NAMES(CONCURRENT "*Future*.get", CONCURRENT "*Future.join",
				       CONCURRENT "ForkJoinTask.get", CONCURRENT "ForkJoinTask.join"),
	},
	.runs_tasks = NAMES("*ThreadPoolExecutor.runWorker", "*ThreadPoolExecutor$Worker.run",
			    CONCURRENT "*Task.run*", CONCURRENT "*Adapter.call",
			    CONCURRENT "*$Async*.*", CONCURRENT "ForkJoin*.*"),
	.may_ask_in = NAMES("java.lang.Object.wait*", "*$ConditionObject.await*",
			    CONCURRENT "[A-Z]*"),
};
