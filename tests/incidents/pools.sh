# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# Pools, semaphores and executors on real frameworks. Slow requests keep the shares, and quick ones queue.

# shellcheck source=tests/servers/lib.sh
. "$TOP/tests/servers/lib.sh"

start_database() {
	PGPORT=$(free_port)
	export PGPORT
	database 'SELECT 1' "port = $PGPORT" "listen_addresses = '127.0.0.1'"
}

# pool_is_kept_by FUNCTION SIZE [CONDITION [CONDITION_OF_THE_CALL]]
pool_is_kept_by() {
	why -p "$SERVER"
	root_cause "(up_to_calls | link.type == \"pool\" and link.mode == \"$2 in use\" and passes(\"$1\") and (${3:-true})) and (${4:-true})"
}

# pool_has_leaked FUNCTION
pool_has_leaked() {
	for _ in 1 2 3 4; do get /database/leak; done
	ask 8 /database/quick
	sleep 1.5
	why -p "$SERVER"
	root_cause "link.type == \"pool\" and kind(\"gone\") and any(.waiters.stack[]; named(\"$1\"))"
}

incident_sqlalchemy_pool() {
	is_real
	start_database
	flask_shop --threads 24
	crowd database
	pool_is_kept_by monthly_report 4 'link.lock == "QueuePool" and .cause.peer.comm == "postgres"' 'callee_is("postgres"; "pg_sleep")'
}

incident_hikari_pool() {
	is_real
	start_database
	tomcat_shop
	crowd database
	pool_is_kept_by Shop.monthlyReport 4 'link.lock == "HikariPool" and .cause.peer.comm == "postgres"' 'callee_is("postgres"; "pg_sleep")'
}

incident_go_sql_pool() {
	is_real
	start_database
	go_shop
	crowd database
	pool_is_kept_by main.monthlyReport 4 'kind("network")' 'callee_is("postgres"; "pg_sleep")'
}

incident_sqlalchemy_leak() {
	is_real
	start_database
	flask_shop --threads 24
	pool_has_leaked show_order
}

incident_hikari_leak() {
	is_real
	start_database
	tomcat_shop
	pool_has_leaked Shop.showOrder
}

incident_go_sql_leak() {
	is_real
	start_database
	go_shop
	pool_has_leaked main.showOrder
}

incident_python_semaphore() {
	is_real
	start_backend
	flask_shop --threads 24
	crowd semaphore
	pool_is_kept_by render_invoice 3 'link.lock == "permits" and .cause.peer.comm == "pricing-api"'
}

incident_multiprocessing_lock() {
	is_real
	start_backend
	flask_shop --workers 6 --preload
	crowd lock 3
	pool_is_kept_by render_invoice 1 'link.lock == "token_lock"'
}

incident_java_semaphore() {
	is_real
	start_backend
	tomcat_shop
	crowd semaphore
	pool_is_kept_by Shop.renderInvoice 3 'link.lock == "Semaphore"'
}

incident_go_tokens() {
	is_real
	start_backend
	go_shop
	crowd semaphore
	pool_is_kept_by main.renderInvoice 3
}

incident_python_executor() {
	is_real
	start_backend
	flask_shop --threads 24
	crowd executor
	pool_is_kept_by render_invoice 3
}

incident_java_executor() {
	is_real
	start_backend
	tomcat_shop
	crowd executor
	pool_is_kept_by Shop.renderInvoice 3
}

incident_libuv_pool() {
	is_real
	UV_THREADPOOL_SIZE=1 node_shop
	crowd pool 2
	why -p "$SERVER"
	root_cause 'link.type == "pool" and link.mode == "1 in use" and hashes_a_password'
}

incident_java_class_init() {
	is_real
	start_backend
	tomcat_shop
	ask 8 /class
	sleep 1.5
	why -p "$SERVER"
	# shellcheck disable=SC2016
	root_cause 'up_to_calls | link.type == "class_init" and link.lock == "Shop$Tariffs" and passes("Shop.fetchTariffs")'
}

incident_java_class_cycle() {
	is_real
	start_backend
	tomcat_shop
	ask 1 /cycle/slow
	ask 1 /cycle/quick
	sleep 3
	why -p "$SERVER"
	# shellcheck disable=SC2016
	root_cause 'kind("deadlock") and ([.chain[].lock] | sort) == ["Shop$Circle", "Shop$Shape"]'
}
