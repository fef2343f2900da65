# SPDX-License-Identifier: GPL-2.0
"""cache.py before|after SECONDS: a cache with one lock over its slow refills, or with one for each key."""
import sys
import threading
import time

NR_THREADS = 10
locks = [threading.Lock() for _ in range(NR_THREADS if sys.argv[1] == "after" else 1)]
counts = [0] * NR_THREADS
start = time.monotonic()


def refill(key: int) -> None:
    with locks[key % len(locks)]:
        time.sleep(0.002)


def serve(key: int) -> None:
    while time.monotonic() < start + int(sys.argv[2]):
        refill(key)
        time.sleep(0.005)
        counts[key] += 1


threads = [threading.Thread(target=serve, args=(key,)) for key in range(NR_THREADS)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(f"rate {sum(counts) / (time.monotonic() - start):.0f}")
