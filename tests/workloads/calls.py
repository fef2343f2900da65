# SPDX-License-Identifier: GPL-2.0
"""calls.py SCENE: a thread keeps stock_lock across a call, while four others wait for that."""
import concurrent.futures
import ctypes
import os
import socket
import subprocess
import sys
import threading
import time

stock_lock = threading.Lock()


def start(work, *args):
    threading.Thread(target=work, args=args, daemon=True).start()


def buy():
    while True:
        with stock_lock:
            pass
        time.sleep(0.01)


def reserve(call):
    while True:
        with stock_lock:
            call()
        time.sleep(0.01)


def look_up_price(seconds):
    time.sleep(seconds)


def serve(connection, seconds):
    while connection.recv(1):
        look_up_price(seconds)
        connection.send(b"!")


def tidy_up():
    time.sleep(600)


def server(seconds, has_threads):
    """With threads, one is a decoy. If they are "alike", that falls asleep with the other."""
    ours, theirs = socket.socketpair()
    if os.fork():
        theirs.close()
        time.sleep(0 if has_threads == "alike" else 0.3)
        return lambda: ours.send(b"?") and ours.recv(1)
    ours.close()
    if has_threads == "alike":
        theirs.recv(1, socket.MSG_PEEK)
    if has_threads:
        start(tidy_up)
    ctypes.CDLL(None).prctl(1, 9)  # It ends with its parent.
    serve(theirs, seconds)
    os._exit(0)


def database():
    import psycopg2

    return psycopg2.connect("").cursor()


def update(cursor):
    cursor.execute("update orders set total = total + 1")


def restock(cursor):
    update(cursor)
    time.sleep(0.3)
    with stock_lock:
        cursor.connection.commit()


def row_and_mutex(is_forgotten):
    first, second = database(), database()
    start(update if is_forgotten else restock, first)
    time.sleep(0.15)
    start(reserve, lambda: update(second))
    time.sleep(1.5)
    return first


def guard():
    tariffs = ctypes.PyDLL(sys.argv[2]).tariffs
    start(tariffs)
    time.sleep(0.2)
    start(tariffs)
    time.sleep(600)


scene = sys.argv[1]
if scene == "guard":
    guard()
elif scene in ("deadlock", "forgotten"):
    kept = row_and_mutex(scene == "forgotten")
elif scene == "child":
    start(reserve, lambda: os.waitpid(subprocess.Popen(["sleep", sys.argv[2]]).pid, 0))
elif scene == "future":
    executor = concurrent.futures.ThreadPoolExecutor(2)
    start(reserve, lambda: executor.submit(look_up_price, float(sys.argv[2])).result())
else:
    start(reserve, server(float(sys.argv[2]), sys.argv[3] if len(sys.argv) > 3 else None))
time.sleep(0.1)
for _ in range(4):
    start(buy)
print("ready", flush=True)
time.sleep(600)
