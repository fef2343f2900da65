# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# A real server on a unix socket, with a small shop in it. MYSQLD chooses one other than Debian's MariaDB.

MYSQLD=${MYSQLD:-/usr/sbin/mariadbd}

is_mariadb() {
	[[ $MYSQLD == *mariadbd ]]
}

sql() {
	mariadb --no-defaults -N -u root -S "$SOCKET" shop -e "$1"
}

# start_mysql [OPTION...]: sets SERVER and SOCKET.
# shellcheck disable=SC2120
start_mysql() {
	local options=(--no-defaults --user=nobody --datadir="$PWD/my/data")
	install -d -o nobody my
	SOCKET=$PWD/my/socket
	if is_mariadb; then
		options+=(--innodb-log-file-size=8M ${MYSQL_BASE:+"--basedir=$MYSQL_BASE"})
		"${MYSQL_BASE:-/usr}/bin/mariadb-install-db" "${options[@]}" --skip-test-db --auth-root-authentication-method=normal
	else
		options+=(--mysqlx=off)
		"$MYSQLD" "${options[@]}" --initialize-insecure
	fi >my.log 2>&1 || fail "$(cat my.log)"
	background "$MYSQLD" "${options[@]}" --skip-networking --socket="$SOCKET" --innodb-lock-wait-timeout=600 "$@" >>my.log 2>&1
	SERVER=$!
	await mariadb --no-defaults -u root -S "$SOCKET" -e 'create database shop'
	sql 'create table orders (id int primary key, total int, note text); create table items (id int primary key);
		insert into orders values (1, 0, ""), (2, 0, ""), (9, 0, ""); insert into items values (1)'
}

# Its data is of no further use, and a clean shutdown takes seconds.
stop_mysql() {
	[ -z "${SERVER:-}" ] || kill -KILL "$SERVER" 2>/dev/null || true
}

# stay NAME SQL: a client of that name runs that, and then stays idle. It sets CONNECTION.
stay() {
	ln -s "$(command -v mariadb)" "$1"
	mkfifo "$1.in"
	background sh -c 'exec "./$0" --no-defaults -nN -u root -S "$1" shop <>"$0.in" >"$0.out"' "$1" "$SOCKET"
	echo "$2; select concat('id ', connection_id());" >"$1.in"
	await grep -q '^id ' "$1.out"
	# shellcheck disable=SC2034
	CONNECTION=$(sed -n 's/^id //p' "$1.out")
}

# block COUNT SQL: so many clients run that, which is to wait.
block() {
	local before i
	before=$(sql 'select count(*) from information_schema.processlist where command = "Query"')
	for ((i = 0; i < $1; i++)); do background mariadb --no-defaults -u root -S "$SOCKET" shop -e "$2" >/dev/null 2>&1; done
	await has_queries $((before + $1))
	sleep 0.3
}

has_queries() {
	[ "$(sql 'select count(*) from information_schema.processlist where command = "Query"')" -ge "$1" ]
}

# Its clients each take one row first, and keep it over a pause of their own.
start_hot_row() {
	cat >hot.lua <<-'EOF'
		ffi.cdef "int usleep(unsigned);"
		function thread_init() db = sysbench.sql.driver():connect() end
		function event()
			db:query("begin")
			db:query("update orders set total = total + 1 where id = 1")
			ffi.C.usleep(5000)
			db:query("commit")
		end
	EOF
	background sysbench ./hot.lua --mysql-socket="$SOCKET" --mysql-user=root --mysql-db=shop --threads=8 --time=300 run >/dev/null
	await has_queries 4
}
