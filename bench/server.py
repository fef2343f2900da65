# SPDX-License-Identifier: GPL-2.0
"""server.py SECONDS: eight threads handle requests, which meet at a lock and at the GIL."""
import json
import os
import sys
import threading
import time

orders_lock = threading.Lock()
served = 0


def handle_request(number: int, journal: int) -> None:
    global served
    order = {"id": number, "items": [{"sku": f"item-{i}", "price": i * 1.5} for i in range(60)]}
    total = sum(item["price"] for item in json.loads(json.dumps(order))["items"])
    with orders_lock:
        served += 1
        os.write(journal, f"{number} {total}\n".encode())


def serve(journal: int) -> None:
    while True:
        handle_request(served, journal)


def main() -> None:
    journal = os.open(os.devnull, os.O_WRONLY)
    for _ in range(8):
        threading.Thread(target=serve, args=(journal,), daemon=True).start()
    time.sleep(1)
    before, start = served, time.monotonic()
    time.sleep(float(sys.argv[1]))
    print(round((served - before) / (time.monotonic() - start)))


main()
