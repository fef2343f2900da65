// SPDX-License-Identifier: GPL-2.0
#include "output/histogram.h"
#include "base/units.h"

#define BAR_WIDTH 40
#define PER_BAR 4

void histogram__write(const struct timing *timing, const char *title, FILE *out)
{
	u64 bars[NR_BUCKETS / PER_BAR] = {}, tallest = 0;
	u32 end = timing->first_bucket + timing->nr_buckets;

	for (u32 i = timing->first_bucket; i < end; i++) {
		bars[i / PER_BAR] += timing__bucket(timing, i);
		tallest = MAX(tallest, bars[i / PER_BAR]);
	}
	fprintf(out, "\t%s: %llu in all\n", title, timing->count);
	for (u32 bar = timing->first_bucket / PER_BAR; tallest && bar * PER_BAR < end; bar++) {
		int length = (double)bars[bar] * BAR_WIDTH / tallest;
		char low[TIME_TEXT_SIZE], high[TIME_TEXT_SIZE];

		fprintf(out, "\t%10s - %10s %10llu |%-*.*s|\n",
			format_time(low, bucket_low(bar * PER_BAR)),
			format_time(high, bucket_high(bar * PER_BAR + PER_BAR - 1) + 1), bars[bar],
			BAR_WIDTH, length ?: bars[bar] > 0,
			"########################################");
	}
}
