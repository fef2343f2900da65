// SPDX-License-Identifier: GPL-2.0
import java.io.File;
import java.io.FileOutputStream;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * JavaLocks SCENE: known waits in Java, beside threads that only idle. With GATED set, it makes the
 * file "ready" and waits for "go".
 */
public class JavaLocks {
	static final int ROUNDS = 3, HOLD_MS = 150;
	/** Longer than the kernel's names. */
	static final String HOLDER = "nightly-reconciliation-holder";

	interface Job {
		void run() throws Exception;
	}

	static class Ledger {
		long entries;

		synchronized void post() {
			entries++;
		}

		synchronized void reconcile(Job meanwhile) throws Exception {
			meanwhile.run();
		}
	}

	static class Registry {
		static synchronized void register(Job meanwhile) throws Exception {
			meanwhile.run();
		}
	}

	static final Ledger ledger = new Ledger();
	static final Lock cartLock = new ReentrantLock();
	static final ReentrantReadWriteLock table = new ReentrantReadWriteLock();
	static final Job NOTHING = () -> {};
	static volatile Thread waiter;
	static volatile boolean hasBegun;

	static Runnable runnable(Job job) {
		return () -> {
			try {
				job.run();
			} catch (Exception e) {
				e.printStackTrace();
				Runtime.getRuntime().halt(1);
			}
		};
	}

	static Thread start(String name, Job job) {
		Thread thread = new Thread(runnable(job), name);

		thread.setDaemon(true);
		thread.start();
		return thread;
	}

	static void measure(String name, long ns) throws Exception {
		if (System.getenv("MEASURED") == null)
			return;
		try (FileOutputStream out = new FileOutputStream(System.getenv("MEASURED"), true)) {
			out.write(String.format("{\"kind\": \"wait\", \"name\": \"%s\", \"ns\": %d}%n", name, ns).getBytes());
		}
	}

	static void linger() throws Exception {
		if (System.getenv("LINGER") != null) {
			new File(System.getenv("LINGER")).createNewFile();
			Thread.sleep(3600_000);
		}
	}

	static void startIdlers() {
		Object bell = new Object();

		start("idler", () -> {
			synchronized (bell) {
				bell.wait();
			}
		});
		start("idler", () -> new LinkedBlockingQueue<Object>().take());
		start("idler", () -> new CountDownLatch(1).await());
		start("idler", start("idler", () -> Thread.sleep(3600_000))::join);
		Executors.newFixedThreadPool(2, job -> {
			Thread thread = new Thread(job);

			thread.setDaemon(true);
			return thread;
		}).submit(() -> 0);
	}

	/** For a holder: returns once a new thread is blocked in the job. */
	static void block(String name, Job job) {
		hasBegun = false;
		waiter = start("waiter", () -> {
			long begin = System.nanoTime();

			hasBegun = true;
			job.run();
			measure(name, System.nanoTime() - begin);
		});
		while (!hasBegun || waiter.getState() == Thread.State.RUNNABLE)
			LockSupport.parkNanos(1000_000);
		/* It still spins for a moment. */
		LockSupport.parkNanos(5000_000);
	}

	static void dawdle() throws Exception {
		linger();
		Thread.sleep(HOLD_MS);
	}

	static void keepWaiting(String name, Job job) throws Exception {
		block(name, job);
		dawdle();
	}

	static void hold(Job... jobs) throws Exception {
		start(HOLDER, () -> {
			for (int round = 0; round < ROUNDS; round++) {
				for (Job job : jobs) {
					job.run();
					waiter.join();
				}
			}
		}).join();
	}

	static void addItem() {
		cartLock.lock();
		cartLock.unlock();
	}

	static void readTable() {
		table.readLock().lock();
		table.readLock().unlock();
	}

	static void writeTable() {
		table.writeLock().lock();
		table.writeLock().unlock();
	}

	static void audit(Lock lock, Job meanwhile) throws Exception {
		lock.lock();
		meanwhile.run();
		lock.unlock();
	}

	static void locks() throws Exception {
		hold(() -> ledger.reconcile(() -> keepWaiting("post", ledger::post)),
		     () -> Registry.register(() -> keepWaiting("register", () -> Registry.register(NOTHING))),
		     () -> audit(cartLock, () -> keepWaiting("addItem", JavaLocks::addItem)),
		     () -> audit(table.writeLock(), () -> keepWaiting("readTable", JavaLocks::readTable)),
		     () -> audit(table.readLock(), () -> keepWaiting("writeTable", JavaLocks::writeTable)));
	}

	static void inside(Job job) throws Exception {
		hold(() -> ledger.reconcile(() -> {
			block("post", ledger::post);
			job.run();
		}));
	}

	static long deadline() {
		return System.nanoTime() + HOLD_MS * 1000_000L;
	}

	static void syncJournal() throws Exception {
		try (FileOutputStream journal = new FileOutputStream("journal")) {
			for (long until = deadline(); System.nanoTime() < until;) {
				journal.write(new byte[4096]);
				journal.getFD().sync();
			}
		}
	}

	static void crunch() {
		for (long until = deadline(); System.nanoTime() < until;) {
			for (int i = 0; i < 100000; i++)
				ledger.entries = ledger.entries * 31 + i;
		}
	}

	static void tidyUp() {
		for (long until = deadline(); System.nanoTime() < until;)
			System.gc();
	}

	static void handleOrder() {
		ledger.post();
	}

	static void handleRequest() {
		handleOrder();
	}

	/** The compilers inline all three into this one. */
	static void serve(int times) {
		for (int i = 0; i < times; i++)
			handleRequest();
	}

	static void compiled() throws Exception {
		for (int i = 0; i < 20000; i++)
			serve(20);
		hold(() -> ledger.reconcile(() -> keepWaiting("post", () -> serve(1))));
	}

	/** Eight threads, each of which sleeps inside the monitor. */
	static void busy() throws Exception {
		Thread[] workers = new Thread[8];

		for (int i = 0; i < workers.length; i++) {
			workers[i] = start("request-pool-worker-" + i, () -> {
				for (int round = 0; round < 40; round++) {
					ledger.reconcile(() -> Thread.sleep(4));
					Thread.sleep(2);
				}
			});
		}
		for (Thread worker : workers)
			worker.join();
	}

	/** So many threads switch so often that most of their cycles are not chosen. */
	static void ledgers() throws Exception {
		long until = System.nanoTime() + 1500_000_000L;

		for (int i = 0; i < 8; i++) {
			Ledger own = new Ledger();

			for (int j = 0; j < 4; j++) {
				waiter = start("clerk", () -> {
					while (System.nanoTime() < until) {
						own.reconcile(() -> Thread.sleep(6));
						Thread.sleep(1);
					}
				});
			}
		}
		waiter.join();
	}

	static void inVirtualThread(Job job) throws Exception {
		((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, runnable(job))).join();
	}

	static void pinned() throws Exception {
		/* From 24 on, a monitor pins no thread, but the initialiser of a class still does. */
		inVirtualThread(() -> Class.forName("JavaLocks$Settings"));
		waiter.join();
	}

	static class Settings {
		static {
			runnable(() -> ledger.reconcile(() -> keepWaiting("post", ledger::post))).run();
		}
	}

	static void deadlock() throws Exception {
		CountDownLatch allHold = new CountDownLatch(3);
		Job meet = () -> {
			allHold.countDown();
			allHold.await();
		};

		start("refund-processing-thread", () -> ledger.reconcile(() -> {
			meet.run();
			addItem();
		}));
		start("checkout", () -> audit(cartLock, () -> {
			meet.run();
			Registry.register(NOTHING);
		}));
		start("registrar", () -> Registry.register(() -> {
			meet.run();
			ledger.post();
		}));
		while (ManagementFactory.getThreadMXBean().findDeadlockedThreads() == null)
			Thread.sleep(10);
		linger();
	}

	public static void main(String[] args) throws Exception {
		startIdlers();
		if (args[0].equals("pinned"))
			inVirtualThread(NOTHING);
		if (System.getenv("GATED") != null) {
			new File("ready").createNewFile();
			while (!Files.exists(Paths.get("go")))
				Thread.sleep(10);
		}
		switch (args[0]) {
		case "locks": locks(); break;
		case "sleep": inside(JavaLocks::dawdle); break;
		case "sync": inside(JavaLocks::syncJournal); break;
		case "crunch": inside(JavaLocks::crunch); break;
		case "collect": inside(JavaLocks::tidyUp); break;
		case "compiled": compiled(); break;
		case "busy": busy(); break;
		case "ledgers": ledgers(); break;
		case "pinned": pinned(); break;
		case "deadlock": deadlock(); break;
		default: throw new IllegalArgumentException(args[0]);
		}
		// Frames are named from the living machine, and on a busy host that may come late.
		if (System.getenv("GATED") != null)
			Thread.sleep(400);
	}
}
