# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# Small shops on real frameworks, and loads for them. Each listens on 127.0.0.1, and sets SERVER to its id.

SERVERS=$TOP/tests/servers
SERVERS_BUILD=$TOP/${O:-build}/servers
export PYTHONDONTWRITEBYTECODE=1 no_proxy=127.0.0.1

free_port() {
	/usr/bin/python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

get() {
	curl -fsS -m 30 -o /dev/null "http://127.0.0.1:$PORT$1"
}

# serve COMMAND...: it is to listen on $PORT, and to answer /up.
serve() {
	PORT=$(free_port)
	export PORT
	background "$@" >>server.log 2>&1
	export SERVER=$!
	await get /up
}

start_backend() {
	BACKEND=$(free_port)
	export BACKEND
	ln -sf /usr/bin/python3 pricing-api
	background ./pricing-api "$SERVERS/backend.py"
	# shellcheck disable=SC2034
	BACKEND_PID=$!
	PORT=$BACKEND await get /0
}

flask_shop() {
	serve sh -c 'exec gunicorn -b "127.0.0.1:$PORT" --graceful-timeout 0 --pythonpath "$0" "$@" flask_shop:app' "$SERVERS" "$@"
}

puma_shop() {
	serve sh -c 'exec puma -q -b "tcp://127.0.0.1:$PORT" -t 24:24 "$@"' sh "$@" "$SERVERS/puma_shop.ru"
}

aiohttp_shop() {
	serve /usr/bin/python3 "$SERVERS/aiohttp_shop.py"
}

node_shop() {
	serve node "$SERVERS/node_shop.js"
}

tomcat_shop() {
	serve java -XX:-UsePerfData -cp "$SERVERS_BUILD:$(cat "$SERVERS_BUILD/classpath")" Shop
}

go_shop() {
	serve "$SERVERS_BUILD/go_shop"
}

# ask CLIENTS PATH [REQUESTS_A_SECOND]
ask() {
	background hey -z 300s -t 300 -c "$1" -q "${3:-20}" "http://127.0.0.1:$PORT$2" >/dev/null
}

# crowd KIND [SLOW_CLIENTS]: a few slow requests, and many quick ones.
crowd() {
	get "/$1/quick"
	ask "${2:-5}" "/$1/slow"
	ask 12 "/$1/quick"
	sleep 1.5
}
