# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# Event loops that one request keeps from all the others, and locks that have no sleep to see.

incident_asyncio_loop() {
	is_real
	start_backend
	aiohttp_shop
	crowd loop 1
	why -p "$SERVER"
	root_cause 'up_to_calls | link.type == "loop" and passes("fetch_rates") and .cause.peer.comm == "pricing-api"'
}

incident_node_loop() {
	is_real
	node_shop
	crowd loop 1
	why -p "$SERVER"
	root_cause 'link.type == "loop" and hashes_a_password'
}

incident_redis_loop() {
	is_real
	background redis-server --port 0 --unixsocket "$PWD/redis" --save '' --enable-debug-command yes >/dev/null
	SERVER=$!
	await redis-cli -s redis debug populate 1000000 >/dev/null
	background redis-cli -s redis -r -1 -i 0.05 keys 'cart:*' >/dev/null
	for _ in 1 2 3 4 5 6; do background redis-cli -s redis -r -1 -i 0.01 get key:1 >/dev/null; done
	why -p "$SERVER"
	root_cause 'link.type == "loop" and kind("running") and passes("keysCommand")'
}

# Its coroutines cannot be read, so all that is right is not to give an all-clear.
incident_asyncio_lock() {
	is_real
	aiohttp_shop
	crowd lock
	why -p "$SERVER"
	verdict_is cannot_tell
}

incident_yielding_lock() {
	has_no_holder
	start shop yield
	why -p "$LOAD"
	root_cause 'link.type == "spin" and link.lock == "page_lock" and (link.mode | endswith("% of the CPUs"))'
}
