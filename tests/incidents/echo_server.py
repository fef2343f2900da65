# SPDX-License-Identifier: GPL-2.0
"""Threads that serve sockets, beside one that computes."""
import socket
import threading
import time


def serve(connection):
    while True:
        connection.sendall(connection.recv(16))


def ask(connection):
    while True:
        connection.sendall(b"ping")
        connection.recv(16)
        time.sleep(0.002)


def crunch_report():
    total = 0
    while True:
        total = (total * 31 + 7) % 1000003


for _ in range(3):
    for role, end in zip((serve, ask), socket.socketpair()):
        threading.Thread(target=role, args=(end,)).start()
threading.Thread(target=crunch_report).start()
open("ready", "w").close()
