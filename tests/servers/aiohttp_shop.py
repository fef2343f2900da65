# SPDX-License-Identifier: GPL-2.0
"""A shop on asyncio. /loop/slow blocks the loop, and /lock/slow keeps a lock of asyncio's."""
import asyncio
import os
import urllib.request

from aiohttp import web

cart_lock = asyncio.Lock()


async def show_price(_):
    return web.Response(text="9.90")


async def fetch_rates(_):
    return web.Response(body=urllib.request.urlopen(f"http://127.0.0.1:{os.environ['BACKEND']}/200").read())


async def update_cart(request):
    async with cart_lock:
        await asyncio.sleep(0.2 if request.match_info["speed"] == "slow" else 0)
    return web.Response(text="ok")


app = web.Application()
app.add_routes([web.get("/up", show_price), web.get("/loop/quick", show_price), web.get("/loop/slow", fetch_rates),
                web.get("/lock/{speed}", update_cart)])
web.run_app(app, host="127.0.0.1", port=int(os.environ["PORT"]), print=None)
