// SPDX-License-Identifier: GPL-2.0
// A library for Python's ctypes. A static variable's initialiser lets go of the GIL for a while,
// and meanwhile another thread comes with the GIL, and waits for that variable.
#include <unistd.h>

extern "C" {
void *PyEval_SaveThread();
void PyEval_RestoreThread(void *state);

__attribute__((noinline)) static int load_tariffs()
{
	void *state = PyEval_SaveThread();

	if (write(STDOUT_FILENO, "ready\n", 6) > 0)
		usleep(500000);
	PyEval_RestoreThread(state);
	return getpid();
}

int tariffs()
{
	static int loaded = load_tariffs();

	return loaded;
}
}
