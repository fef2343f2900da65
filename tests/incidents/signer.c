// SPDX-License-Identifier: GPL-2.0
/* A server that asks OpenSSL 3 for its algorithm anew in each request. */
#include "load.h"

/* Declared here, so that the linters need no OpenSSL. */
struct evp_md_st;
struct evp_md_st *EVP_MD_fetch(void *library, const char *algorithm, const char *properties);
void EVP_MD_free(struct evp_md_st *md);
int EVP_Digest(const void *data, size_t size, unsigned char *digest, unsigned int *digest_size,
	       const struct evp_md_st *md, void *engine);

/* Only a fetch that succeeds is cached. The first one here searches every provider each time. */
static NAMED void sign_request(void)
{
	struct evp_md_st *sha256 = EVP_MD_fetch(NULL, "SHA256", "fips=yes");
	unsigned char digest[32];

	if (!sha256)
		sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
	must(sha256 && EVP_Digest("request", 7, digest, NULL, sha256, NULL));
	EVP_MD_free(sha256);
}

static void start_requests(void)
{
	sign_request();
	start_threads(2 * WORKERS, "worker", sign_request, 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = { { "requests", start_requests }, { 0 } };

	return run_scenario(scenarios, argc, argv);
}
