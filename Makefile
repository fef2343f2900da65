# SPDX-License-Identifier: GPL-2.0
# The rules are in Makefile.perf; this file runs them on every CPU.
JOBS ?= $(shell nproc)
GOALS := $(or $(MAKECMDGOALS),all)

.NOTPARALLEL:
.PHONY: $(GOALS)
$(GOALS):
	@$(MAKE) --no-print-directory -f Makefile.perf -j$(JOBS) $@
