// SPDX-License-Identifier: GPL-2.0
/* Listens on the loopback address, prints its port and then a line for each client, and never
 * answers. */
#include "workload.h"

#include <arpa/inet.h>

int main(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	must(fd >= 0 && !bind(fd, (struct sockaddr *)&address, size) && !listen(fd, 16));
	must(!getsockname(fd, (struct sockaddr *)&address, &size));
	dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));
	while (accept(fd, NULL, NULL) >= 0)
		dprintf(STDOUT_FILENO, "client\n");
	return 1;
}
