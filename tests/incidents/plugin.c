// SPDX-License-Identifier: GPL-2.0
/* A library that is slow to load. */
#include "load.h"

static NAMED __attribute__((constructor)) void probe_devices(void)
{
	must(!usleep(100000));
}
