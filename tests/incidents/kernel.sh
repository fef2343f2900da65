# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# Waits inside the kernel, which must lead back to the programs.

# ps reads smaps_rollup. Newer kernels serve smaps itself without mmap_lock.
incident_smaps() {
	start store heap
	repeatedly ps -o pss -p "$LOAD"
	why -p "$LOAD"
	root_cause 'waits_in("map_buffer") and lock("^mm_struct.mmap_lock$") and holder.comm == "ps" and
		kind("running")'
}

incident_slow_writer() {
	start store table
	repeatedly dd if=/dev/zero of=table bs=16M count=8 oflag=direct status=none
	why -p "$LOAD"
	root_cause 'waits_in("update_header") and lock("^inode.i_rwsem$") and holder.comm == "dd" and
		link.object == $here + "/table" and kind("disk") and .cause.object == link.object'
}

GROWS_TABLE='holder.comm == "worker" and kind("other") and cause_in("open_connection") and
	any(.cause.kernel_stack[]; test("^synchronize_rcu"))'

incident_fd_table() {
	why -- store accept
	root_cause 'lock("^accept_lock$") and '"$GROWS_TABLE"
}

# With no lock around it, the others sleep on a wait queue of the table's.
incident_fd_table_bare() {
	needs "the kernel's wait queues"
	why -- store open
	root_cause 'waits_in("open_connection") and '"$GROWS_TABLE"
}
