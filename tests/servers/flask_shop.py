# SPDX-License-Identifier: GPL-2.0
"""A shop for gunicorn. Under each pool, /KIND/slow keeps a share for long, and /KIND/quick does not."""
import concurrent.futures
import multiprocessing
import os
import threading
import urllib.request

import flask
import sqlalchemy

app = flask.Flask("shop")
engine = sqlalchemy.create_engine("postgresql://", pool_size=4, max_overflow=0)
permits = threading.Semaphore(3)
token_lock = multiprocessing.Lock()
executor = concurrent.futures.ThreadPoolExecutor(3)
cursors = []


def render_invoice():
    return urllib.request.urlopen(f"http://127.0.0.1:{os.environ['BACKEND']}/300").read()


def show_price():
    return "9.90"


WORK = {"slow": render_invoice, "quick": show_price}
app.add_url_rule("/up", "up", show_price)


@app.route("/database/slow")
def monthly_report():
    with engine.connect() as connection:
        return str(connection.exec_driver_sql("SELECT pg_sleep(0.3)").scalar())


@app.route("/database/quick")
def show_order():
    with engine.connect() as connection:
        return str(connection.exec_driver_sql("SELECT 1").scalar())


@app.route("/database/update")
def pay_order():
    with engine.begin() as connection:
        return str(connection.exec_driver_sql("UPDATE orders SET total = total + 1").rowcount)


@app.route("/database/leak")
def export_orders():
    cursors.append(engine.connect())
    return "started"


@app.route("/semaphore/<speed>")
def with_permit(speed):
    with permits:
        return WORK[speed]()


@app.route("/lock/<speed>")
def with_token(speed):
    with token_lock:
        return WORK[speed]()


@app.route("/executor/<speed>")
def in_executor(speed):
    return executor.submit(WORK[speed]).result()
