# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# Each program_NAME starts one, sets SERVER, and names its light load with lightly.

# shellcheck source=tests/servers/lib.sh
. "$TOP/tests/servers/lib.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"
PATH=$PATH:/usr/sbin

lightly_over_http() {
	lightly curl -fsS -o /dev/null "http://127.0.0.1:$PORT${1:-/up}"
}

# start_on_port COMMAND: a shell command that is to listen on $PORT.
start_on_port() {
	PORT=$(free_port)
	export PORT
	background sh -c "exec $1" >>server.log 2>&1
	SERVER=$!
	await bash -c ': </dev/tcp/127.0.0.1/$PORT'
}

program_chromium() {
	start_on_port "chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile --remote-debugging-port=\$PORT \
		--no-first-run --disable-background-networking --disable-component-update --no-proxy-server \
		--host-resolver-rules='MAP * ~NOTFOUND' about:blank"
	lightly_over_http /json/list
}

program_puma() {
	puma_shop -w 2
	lightly_over_http /mutex/quick
}

program_tomcat() {
	tomcat_shop
	lightly_over_http /executor/quick
}

program_mariadb() {
	local server=(--no-defaults --user=mysql --datadir="$PWD/db/data")
	install -d -o mysql db
	mariadb-install-db "${server[@]}" --skip-test-db >/dev/null
	background mariadbd "${server[@]}" --skip-networking --socket="$PWD/db/socket" 2>server.log
	SERVER=$!
	await mariadb --no-defaults -S db/socket -e 'CREATE DATABASE shop; CREATE TABLE shop.orders (id serial)'
	lightly mariadb --no-defaults -S "$PWD/db/socket" -e 'INSERT INTO shop.orders VALUES ()'
}

program_postgres() {
	mkdir server
	cp "$PG_BIN/postgres" "$PG_BIN/pg_ctl" server
	PATH=$PWD/server:$PATH start_cluster "$PWD/db" 1
	SERVER=$POSTMASTER
	lightly pgbench -h "$PGHOST" -n -t 1
}

program_etcd() {
	local peers
	peers=http://127.0.0.1:$(free_port)
	start_on_port "etcd --listen-client-urls http://127.0.0.1:\$PORT --advertise-client-urls http://127.0.0.1:\$PORT \
		--listen-peer-urls $peers --initial-advertise-peer-urls $peers --initial-cluster default=$peers"
	lightly curl -fsS -o /dev/null -d '{"key": "YQ==", "value": "Yg=="}' "http://127.0.0.1:$PORT/v3/kv/put"
}

program_prometheus() {
	touch prometheus.yml
	start_on_port "prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:\$PORT"
	lightly_over_http /metrics
}

program_go() {
	go_shop
	lightly_over_http /semaphore/quick
}

program_gunicorn_gevent() {
	flask_shop --worker-class gevent --workers 2
	lightly_over_http
}

program_gunicorn_threads() {
	flask_shop --threads 8
	lightly_over_http /executor/quick
}

program_gunicorn_processes() {
	flask_shop --workers 4 --preload
	lightly_over_http /lock/quick
}

program_aiohttp() {
	aiohttp_shop
	lightly_over_http
}

program_node() {
	node_shop
	lightly_over_http /pool/quick
}

program_rust_pool() {
	serve "$SERVERS_BUILD/rust_pool"
	lightly_over_http
}

program_redis() {
	start_on_port "redis-server --bind 127.0.0.1 --port \$PORT --appendonly yes"
	lightly redis-cli -p "$PORT" incr visits
}

program_memcached() {
	start_on_port "memcached -u nobody -l 127.0.0.1 -p \$PORT -U 0"
	lightly bash -c "printf 'get cart\r\n' >/dev/tcp/127.0.0.1/$PORT"
}

program_nginx() {
	PORT=$(free_port)
	echo "daemon off; pid $PWD/pid; worker_processes 2; events {}
		http { access_log off; server { listen 127.0.0.1:$PORT; return 200; } }" >nginx.conf
	background nginx -e stderr -c "$PWD/nginx.conf"
	SERVER=$!
	await get /up
	lightly_over_http
}

program_apache() {
	local modules=/usr/lib/apache2/modules
	PORT=$(free_port)
	touch up
	printf '%s\n' "LoadModule mpm_event_module $modules/mod_mpm_event.so" "Listen 127.0.0.1:$PORT" \
		"LoadModule authz_core_module $modules/mod_authz_core.so" "DocumentRoot $PWD" "ErrorLog $PWD/server.log" \
		"PidFile $PWD/pid" 'ServerName shop' 'User nobody' 'Group nogroup' >apache.conf
	background setsid apache2 -d "$PWD" -f apache.conf -DFOREGROUND
	SERVER=$!
	await get /up
	lightly_over_http
}

program_haproxy() {
	PORT=$(free_port)
	printf '%s\n' 'frontend shop' ' mode http' ' timeout client 9s' " bind 127.0.0.1:$PORT" ' http-request return status 200' >haproxy.cfg
	background haproxy -db -f haproxy.cfg
	SERVER=$!
	await get /up
	lightly_over_http
}
