// SPDX-License-Identifier: GPL-2.0
#include "model/statement.h"
#include "base/intern.h"
#include "base/map.h"

#include <regex.h>

#define SPACE "[[:space:]]+"
#define TABLE "(only" SPACE ")?([[:alnum:]_$\"]+\\.)*\"?([[:alnum:]_$]+)\"?"
#define TABLE_GROUP 4

/* An INSERT is left out: the row that it waits for is mostly the one that a foreign key names. */
static const char *find_table(const char *query)
{
	static const char *const patterns[] = {
		"^[[:space:]]*(update|delete" SPACE "from)" SPACE TABLE SPACE,
		"^[[:space:]]*(select)[^(]*" SPACE "from" SPACE TABLE SPACE "where[^(]*" SPACE
		"for" SPACE "(update|share|no key|key)",
	};
	static regex_t compiled[ARRAY_SIZE(patterns)];
	regmatch_t groups[TABLE_GROUP + 1], *name = &groups[TABLE_GROUP];

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		if (!compiled[i].re_nsub)
			regcomp(&compiled[i], patterns[i], REG_EXTENDED | REG_ICASE);
		if (!regexec(&compiled[i], query, ARRAY_SIZE(groups), groups, 0))
			return intern_n(query + name->rm_so, name->rm_eo - name->rm_so);
	}
	return NULL;
}

const char *statement__table(const char *query)
{
	static struct map tables;
	const char **table = query ? map__find(&tables, &query, sizeof(query)) : NULL;

	if (query && !table) {
		table = map__add(&tables, &query, sizeof(query), sizeof(*table));
		*table = find_table(query);
	}
	return table ? *table : NULL;
}
