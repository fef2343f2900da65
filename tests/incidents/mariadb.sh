# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# MariaDB as Debian ships it.

# shellcheck source=tests/shell/lib/mysql.sh
. "$TOP/tests/shell/lib/mysql.sh"

incident_mariadb_row() {
	is_real
	start_mysql
	stay billing-job 'begin; update orders set total = 1'
	block 6 'update orders set total = 2 where id = 1'
	why -p "$SERVER"
	root_cause 'link.type == "row" and link.object == "shop.orders" and kind("client") and .cause.peer.comm == "billing-job"'
}

incident_mariadb_alter() {
	is_real
	start_mysql
	stay report-job 'begin; select * from orders'
	block 1 'alter table orders add paid bool'
	block 12 'select * from orders'
	why -p "$SERVER"
	root_cause 'link.type == "metadata" and (link.holder.query | startswith("alter")) and .cause.peer.comm == "report-job"'
}

incident_mariadb_backup() {
	is_real
	start_mysql
	stay backup-job 'flush tables with read lock'
	block 6 'update orders set total = 2'
	why -p "$SERVER"
	root_cause 'link.type == "backup" and kind("client") and .cause.peer.comm == "backup-job"'
}

incident_mariadb_hot_row() {
	is_real
	start_mysql
	start_hot_row
	why -p "$SERVER"
	root_cause 'link.type == "row" and runs("^update orders") and kind("client") and .cause.peer.comm == "sysbench"'
}

# Inserts at the end of one index meet at the latch of its last page.
incident_mariadb_latch() {
	local load
	is_real
	has_several_causes
	is_too_fast 75
	start_mysql --innodb-flush-log-at-trx-commit=0 --sync-binlog=0
	load=(sysbench oltp_insert --mysql-socket="$SOCKET" --mysql-user=root --mysql-db=shop --table-size=1000)
	"${load[@]}" prepare >/dev/null
	background "${load[@]}" --threads=64 --time=300 run >/dev/null
	await has_queries 4
	why -p "$SERVER"
	root_cause 'link.type == "futex" and crowded and any(.waiters.stack[]; test("write_row|write_record|mysql_insert"))'
}
