# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
#
# File systems of a test's own, to freeze and to stall. The script runs in a mount namespace of its
# own, so they go when it does, and their loop devices with them.

[ -n "${HAS_OWN_MOUNTS:-}" ] || HAS_OWN_MOUNTS=1 exec unshare -m "$0" "$@"

MOUNTED=()

# new_file_system DIR IMAGE SIZE: it has one page in DIR/data, which is on its disk.
new_file_system() {
	truncate -s "$3" "$2"
	mkfs.ext4 -q -b 4096 -O ^has_journal -E nodiscard,lazy_itable_init=0 "$2"
	mkdir "$1"
	mount -o loop,noatime "$2" "$1" || skip "cannot mount ext4 from a loop device"
	MOUNTED=("$PWD/$1" "${MOUNTED[@]}")
	dd if=/dev/zero of="$1/data" bs=4096 count=1 conv=fsync status=none
}

# Makes "outer", and freezes it. With "inner", there is also one of that name whose disk lies on it.
freeze() {
	local test=$BASHPID
	new_file_system outer outer.img 16M
	if [ $# != 0 ]; then
		new_file_system inner outer/inner.img 4M
		dd if=/dev/zero of=inner/cold bs=4096 count=1 conv=fsync oflag=nocache status=none
		dd if=inner/cold iflag=nocache count=0 status=none
	fi
	# Even if the test is killed. By a descriptor, so that it can thaw nothing else.
	# shellcheck disable=SC2016
	setsid sh -c 'while kill -0 "$0"; do sleep 0.2; done; fsfreeze -u /proc/self/fd/3' "$test" \
		3<outer >/dev/null 2>&1 &
	GUARD=$!
	fsfreeze -f outer
	IS_FROZEN=1
}

thaw() {
	[ -z "${IS_FROZEN:-}" ] || fsfreeze -u "$SCRATCH/outer"
	IS_FROZEN=
}

remove_file_systems() {
	local point
	thaw
	[ -z "${GUARD:-}" ] || kill "$GUARD"
	for point in "${MOUNTED[@]}"; do umount -l "$point"; done
}
