# SPDX-License-Identifier: GPL-2.0
"""python_locks.py SCENE: known waits in CPython, beside threads that only idle.

It prints "TID NAME" for each actor. With GATED set, it makes the file "ready" and waits for "go".
"""
import concurrent.futures
import ctypes
import logging
import multiprocessing
import os
import queue
import sys
import threading
import time

ROUNDS = 3
HOLD = 0.1

cart_lock = threading.Lock()
waiter_tid = None


def measure(name, start):
    line = f'{{"kind": "wait", "name": "{name}", "ns": {time.monotonic_ns() - start}}}\n'
    if "MEASURED" in os.environ:
        with open(os.environ["MEASURED"], "a") as out:
            out.write(line)


def start(name, job, *args):
    def act():
        os.write(1, f"{threading.get_native_id()} {name}\n".encode())
        ctypes.PyDLL(None).prctl(15, name.encode())
        job(*args)

    thread = threading.Thread(target=act, daemon=True)
    thread.start()
    return thread


def start_idlers():
    condition = threading.Condition()

    def await_condition():
        with condition:
            condition.wait()

    mailbox = queue.SimpleQueue()
    start("idler", queue.Queue().get)
    start("idler", lambda: mailbox.get(timeout=3600))
    start("idler", threading.Semaphore(0).acquire)
    start("idler", await_condition)
    start("idler", start("idler", threading.Event().wait).join)
    pool = concurrent.futures.ThreadPoolExecutor(2)
    pool.submit(int).result()
    return pool


def sleeps_for_good(tid):
    """A wait for the GIL has a timeout."""
    with open(f"/proc/self/task/{tid}/syscall") as file:
        call = file.read().split()
    return call[0] == ("98" if os.uname().machine == "aarch64" else "202") and call[4] == "0x0"


def timed(job):
    global waiter_tid
    begin = time.monotonic_ns()
    waiter_tid = threading.get_native_id()
    job()
    measure(job.__name__, begin)


def keep_waiting(job):
    """For a holder: returns the thread that has waited in job() for HOLD."""
    global waiter_tid
    waiter_tid = None
    thread = start("waiter", timed, job)
    while not waiter_tid or not sleeps_for_good(waiter_tid):
        time.sleep(0.001)
    if "LINGER" in os.environ:
        open(os.environ["LINGER"], "w").close()
        time.sleep(3600)
    time.sleep(HOLD)
    return thread


def add_item():
    with cart_lock:  # line: add_item
        pass


def audit_cart():
    with cart_lock:
        return keep_waiting(add_item)


class Ledger:
    def __init__(self):
        self.lock = threading.RLock()

    def post(self):
        self.lock.acquire(blocking=True)
        self.lock.release()

    def reconcile(self):
        with self.lock:
            return keep_waiting(self.post)


class SlowHandler(logging.Handler):
    def emit(self, record):
        if record.msg == "slow":
            self.waiter = keep_waiting(log_request)


def log_request():
    logging.getLogger("shop").warning("quick")


def log_slowly(handler=SlowHandler()):
    logging.getLogger("shop").handlers = [handler]
    logging.getLogger("shop").warning("slow")
    return handler.waiter


def load_plugin():
    import slow_plugin


def load_slowly():
    with open("slow_plugin.py", "w") as file:
        file.write("import __main__\nwaiter = __main__.keep_waiting(__main__.load_plugin)\n")
    sys.path.insert(0, os.getcwd())
    sys.modules.pop("slow_plugin", None)
    import slow_plugin
    return slow_plugin.waiter


def hold(*jobs):
    def run():
        for _ in range(ROUNDS):
            for job in jobs:
                job().join()

    start("holder", run).join()


def scene_locks():
    hold(audit_cart, Ledger().reconcile, log_slowly, load_slowly)


def scene_lock():
    hold(audit_cart)


def scene_rlock():
    hold(Ledger().reconcile)


def scene_logging():
    hold(log_slowly)


def scene_gil():
    """The waiter's read ends while the holder sleeps in a call that keeps the GIL."""
    reading, writing = os.pipe()
    keeping = ctypes.PyDLL(None)

    def answer_ping():
        os.read(reading, 1)
        measure("answer_ping", sent)

    def call_library():
        nonlocal sent
        waiter = start("waiter", answer_ping)
        time.sleep(0.02)
        sent = time.monotonic_ns()
        keeping.write(writing, b"!", 1)
        if "LINGER" in os.environ:
            keeping.creat(os.environ["LINGER"].encode(), 0o600)
            keeping.sleep(3600)
        keeping.usleep(int(2 * HOLD * 1e6))
        return waiter

    sent = 0
    hold(call_library)


def scene_section():
    """Without a GIL, a list is locked while it is sorted. The key's call does not let go of that."""
    keeping = ctypes.PyDLL(None)
    orders = []
    is_sorting = False

    def add_order():
        while not is_sorting:
            time.sleep(0.001)
        begin = time.monotonic_ns()
        orders.append(0)
        measure("add_order", begin)

    def price(order):
        nonlocal is_sorting
        is_sorting = True
        if "LINGER" in os.environ:
            keeping.usleep(200000)
            keeping.creat(os.environ["LINGER"].encode(), 0o600)
            keeping.sleep(3600)
        return keeping.usleep(int(2 * HOLD * 1e6))

    def sort_orders():
        nonlocal is_sorting
        is_sorting = False
        orders[:] = [1]
        waiter = start("waiter", add_order)
        orders.sort(key=price)
        return waiter

    hold(sort_orders)


def scene_processes():
    """All workers but one wait for the lock of the queue, and that one for the pipe."""
    with multiprocessing.get_context("fork").Pool(4) as pool:
        for _ in range(4):
            pool.map(abs, range(8))
            time.sleep(0.4)


def crunch_report(until):
    total = 0
    while time.monotonic() < until:
        for i in range(20000):
            total = (total * 31 + i) % 1000003


def serve(until):
    while time.monotonic() < until:
        time.sleep(0.001)


def scene_hog():
    until = time.monotonic() + 5
    for thread in [start("server", serve, until) for _ in range(3)] + [start("hog", crunch_report, until)]:
        thread.join()


def scene_callback():
    """Python calls qsort(), which calls Python."""
    libc = ctypes.CDLL(None)

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(left, right):
        add_item()
        return 0

    def sort_items():
        libc.qsort((ctypes.c_int * 2)(), 2, 4, compare)

    def run():
        with cart_lock:
            return keep_waiting(sort_items)

    hold(run)


def scene_generated():
    """Each function is freed before the next is made, and so most likely takes its place."""
    def run():
        for i in range(20):
            names = {"cart_lock": cart_lock}
            exec(compile(f"def job_{i}():\n with cart_lock: pass", f"made_{i}.py", "exec"), names)
            with cart_lock:
                thread = keep_waiting(names.pop(f"job_{i}"))
            thread.join()

    global HOLD
    HOLD = 0.03
    start("holder", run).join()


def scene_deadlock():
    ledger = Ledger()
    both_hold = threading.Barrier(2)

    def refund():
        with cart_lock:
            both_hold.wait()
            ledger.post()

    def settle():
        with ledger.lock:
            both_hold.wait()
            add_item()

    threads = [start("refund", refund), start("settle", settle)]
    time.sleep(0.2)
    while not all(sleeps_for_good(thread.native_id) for thread in threads):
        time.sleep(0.01)
    open(os.environ["LINGER"], "w").close()
    threads[0].join()


idle_pool = start_idlers()
if "GATED" in os.environ:
    open("ready", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
globals()["scene_" + sys.argv[1]]()
