// SPDX-License-Identifier: GPL-2.0
import java.util.concurrent.locks.ReentrantLock;

/** Server SECONDS: eight threads handle requests, which meet at a monitor and at a lock. */
public class Server {
	static final Object stock = new Object();
	static final ReentrantLock orders = new ReentrantLock();
	static volatile long served, sink;

	static void work(int steps) {
		long state = sink;

		for (int i = 0; i < steps; i++)
			state = state * 6364136223846793005L + (state >>> 29) + i;
		sink = state;
	}

	static void handleRequest() {
		work(30000);
		synchronized (stock) {
			work(5000);
		}
		orders.lock();
		work(5000);
		served++;
		orders.unlock();
	}

	public static void main(String[] args) throws InterruptedException {
		for (int i = 0; i < 8; i++) {
			Thread worker = new Thread(() -> {
				while (true)
					handleRequest();
			}, "worker-" + i);

			worker.setDaemon(true);
			worker.start();
		}
		Thread.sleep(1000);
		long before = served, start = System.nanoTime();

		Thread.sleep(1000 * Long.parseLong(args[0]));
		System.out.println(Math.round((served - before) * 1e9 / (System.nanoTime() - start)));
	}
}
