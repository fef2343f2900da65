# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# The words come from the program's own help, so they cannot fall behind it.

_perf_locks() {
	local word=${COMP_WORDS[COMP_CWORD]} words=

	if [ "$COMP_CWORD" = 1 ]; then
		words=$(perf-locks -h | grep -oP '^    \K[a-z]+')
	elif [[ $word == -* ]]; then
		words=$(perf-locks "${COMP_WORDS[1]}" -h 2>/dev/null | grep -oP '^ +(-., )?\K--[a-z-]+')
	else
		case ${COMP_WORDS[COMP_CWORD - 1]} in
		--format | --source | -Y | -k | -F)
			words=$({ perf-locks contention -a "${COMP_WORDS[COMP_CWORD - 1]}" '?' 2>&1 || true; } | sed 's/.*choose from//; s/,//g')
			;;
		esac
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _perf_locks perf-locks
