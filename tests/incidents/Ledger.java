// SPDX-License-Identifier: GPL-2.0
import java.io.File;
import java.io.IOException;
import java.util.concurrent.locks.LockSupport;

/** Workers need a monitor for an instant, and one thread sleeps inside it. */
public class Ledger {
	private long entries;

	synchronized void post() {
		entries++;
	}

	synchronized void reconcile() {
		try {
			Thread.sleep(100);
		} catch (InterruptedException e) {
			throw new IllegalStateException(e);
		}
	}

	static void repeat(String name, Runnable step) {
		new Thread(() -> {
			for (;;) {
				step.run();
				LockSupport.parkNanos(2_000_000);
			}
		}, name).start();
	}

	public static void main(String[] args) throws IOException {
		Ledger ledger = new Ledger();

		for (int i = 0; i < 4; i++)
			repeat("worker", ledger::post);
		repeat("reconciler", ledger::reconcile);
		new File("ready").createNewFile();
	}
}
