// SPDX-License-Identifier: GPL-2.0
/* Relocating Capstone's tables takes over 3 MiB, and a trace of kernel locks decodes nothing. */
#include "arch/capstone.h"
#include "base/library.h"
#include "base/msg.h"

#include <string.h>

#define QUOTE(text) #text
#define SONAME(major) "libcapstone.so." QUOTE(major)

#ifdef __x86_64__
#define MACHINE CS_ARCH_X86, CS_MODE_64
#else
#define MACHINE CS_ARCH_ARM64, CS_MODE_ARM
#endif

#define FUNCTIONS(X) X(cs_open) X(cs_option) X(cs_malloc) X(cs_disasm_iter)
DEFINE_LIBRARY(capstone, SONAME(CS_API_MAJOR), FUNCTIONS)

/* They last for good. */
static csh handle;
static cs_insn *latest;

static void open_decoder(void)
{
	const char *error = capstone__load();

	if (error) {
		pr_warn("cannot decode machine code, so some locks go unnamed or untraced: %s.\n"
			"Install the Capstone library.",
			error);
	} else if (capstone.cs_open(MACHINE, &handle)) {
		pr_warn("cannot decode machine code: this Capstone library is built without ours");
	} else {
		capstone.cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
		latest = capstone.cs_malloc(handle);
	}
}

bool capstone__works(void)
{
	static bool has_tried;

	if (!has_tried)
		open_decoder();
	has_tried = true;
	return latest;
}

const cs_insn *capstone__decode(struct code code)
{
	uint64_t addr = code.addr;
	size_t size = code.size;

	if (capstone__works() && capstone.cs_disasm_iter(handle, &code.bytes, &size, &addr, latest))
		return latest;
	return NULL;
}

bool capstone__is_jump(const cs_insn *raw)
{
	return memchr(raw->detail->groups, CS_GRP_JUMP, raw->detail->groups_count);
}
