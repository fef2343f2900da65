// SPDX-License-Identifier: GPL-2.0
/*
 * The table is two arrays: sorted addresses, each as an offset from its own place, and an entry for
 * the code from each of them on. An entry begins with the distance from a register to the frame's
 * base. Which register that is has been encoded in several ways, and is not read: nearly always
 * it is the stack pointer.
 */
#include "locks/kernel/orc.h"

#define ENTRY_BYTES 6

void orc_table__find(struct orc_table *table, const struct kallsyms *syms)
{
	u64 ips = kallsyms__address(syms, "__start_orc_unwind_ip");
	u64 end = kallsyms__address(syms, "__stop_orc_unwind_ip");
	u64 entries = kallsyms__address(syms, "__start_orc_unwind");

	if (!ips || !entries || end < ips)
		return;
	table->ips = ips;
	table->entries = entries;
	table->nr = (end - ips) / sizeof(s32);
}

u32 orc_table__frame_words(const struct orc_table *table, u64 ip)
{
	u64 low = 0, high = table->nr;
	s16 bytes;

	while (low < high) {
		u64 middle = low + (high - low) / 2, place = table->ips + middle * sizeof(s32);

		if (place + table->read(place, table->context) < ip)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return 0;
	bytes = (s16)table->read(table->entries + (low - 1) * ENTRY_BYTES, table->context);
	return MAX(bytes, 0) / sizeof(u64);
}
