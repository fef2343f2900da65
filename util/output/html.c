// SPDX-License-Identifier: GPL-2.0
/* One page that needs nothing else: the run as JSON, our words for it, and the scripts that draw
 * it. */
#include "base/alloc.h"
#include "base/text.h"
#include "output/bottleneck_text.h"
#include "output/finding_text.h"
#include "output/json.h"
#include "output/output.h"
#include "output/wrap.h"

#include <limits.h>
#include <zlib.h>

#define INCLUDE(file) ".incbin \"util/output/page/" file "\"\n"
#define EMBED(name, files)        \
	extern const char name[]; \
	__asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection")

EMBED(page_html, INCLUDE("page.html"));
EMBED(page_css, INCLUDE("page.css"));
EMBED(page_js, INCLUDE("base.js") INCLUDE("address.js") INCLUDE("answer.js") INCLUDE("timeline.js")
		       INCLUDE("flame.js") INCLUDE("tables.js"));

#define MAX_DRAWN_BOTTLENECKS 50

static void write_base64(const u8 *bytes, size_t size, FILE *out)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	u32 bits = 0, nr = 0;

	for (size_t i = 0; i < size; i++) {
		bits = bits << 8 | bytes[i];
		for (nr += 8; nr >= 6; nr -= 6)
			fputc(digits[bits >> (nr - 6) & 63], out);
	}
	if (nr)
		fputc(digits[bits << (6 - nr) & 63], out);
}

/* Stacks repeat, so a run shrinks to a twentieth. Nor can a name in it end the element. */
static void write_data(const char *id, struct text_buffer *data, FILE *out)
{
	const char *json = text__close(data);
	uLongf size = compressBound(data->size);
	u8 *packed = xzalloc(1, size);

	if (compress(packed, &size, (const u8 *)json, data->size) != Z_OK)
		out_of_memory();
	fprintf(out, "<script id=\"%s\" type=\"application/zlib\">", id);
	write_base64(packed, size, out);
	fputs("</script>\n", out);
	free(packed);
	free(data->data);
}

static void set_own(json_t *json, const char *name, char *text)
{
	json__set_text(json, name, text);
	free(text);
}

/* The page draws the chain of its main finding. */
static json_t *bottleneck_words(const struct view *view, size_t index)
{
	const struct bottleneck *bottleneck = &view->verdict.bottlenecks.at[index];
	const struct finding *finding = bottleneck->main;
	json_t *json = json__of_finding(finding, view->verdict.waited_ns);
	json_t *locks = json_array(), *causes = json_array();
	struct view_opts briefly = *view->opts;
	struct view to_copy = *view;
	struct text_buffer text;

	for (u32 i = 0; i < finding->nr_links; i++) {
		json_t *lock = json_object();

		finding__put_lock(text__open(&text), finding, i, true);
		set_own(lock, "name", text__close(&text));
		json__set(lock, "queued",
			  json_boolean(i && link__is_queued(&finding->chain[i - 1],
							    &finding->chain[i])));
		json__append(locks, lock);
	}
	json__set(json, "locks", locks);
	vec__for_each(cause, &bottleneck->causes) {
		char *words = bottleneck_cause__words(cause);

		json__append(causes, json__text(words));
		free(words);
	}
	json__set(json, "causes", causes);
	finding__put_state(text__open(&text), finding);
	set_own(json, "doing", text__close(&text));
	json__set_text(json, "peer", cause_info[finding->cause.kind].peer);
	set_own(json, "advice", why__advice(view, index));
	briefly.verbose = false;
	to_copy.opts = &briefly;
	why__write_bottleneck(&to_copy, index, index + 1, text__open(&text));
	set_own(json, "text", text__close(&text));
	return json;
}

static void set_answer(json_t *words, const struct view *view)
{
	const struct verdict_view *verdict = &view->verdict;
	json_t *bottlenecks = json_array(), *causes = json_object();
	struct text_buffer text;

	why__write_verdict(view, text__open(&text));
	set_own(words, "verdict", text__close(&text));
	why__write_set_aside(view, text__open(&text));
	set_own(words, "aside", text__close(&text));
	for (size_t i = 0; i < MIN(verdict->bottlenecks.nr, MAX_DRAWN_BOTTLENECKS); i++)
		json__append(bottlenecks, bottleneck_words(view, i));
	json__set(words, "bottlenecks", bottlenecks);
	for (int i = 0; i < NR_CAUSE_KINDS; i++)
		json__set_text(causes, cause_info[i].name, cause_info[i].doing);
	json__set(words, "causes", causes);
	if (verdict->diagnosis->timeline)
		set_own(words, "cut", timeline__note(verdict->diagnosis->timeline));
}

/* What the page adds the waiting up by. */
static json_t *totals_of(const struct finding *finding)
{
	const struct bottleneck_key family = finding__family(finding, 0);
	struct finding alone = *finding;
	json_t *json = json_object();
	struct text_buffer name;

	alone.chain->nr_locks = 0;
	if (family.lock && !link__is_of_row(finding->chain))
		fputs(family.lock, text__open(&name));
	else
		finding__put_lock(text__open(&name), &alone, 0, false);
	set_own(json, "by_lock", text__close(&name));
	json__set_text(json, "by_table", family.table);
	json__set_text(json, "by_statement", finding->waiters.backend.query);
	return json;
}

/* Of each finding, or in a run that has none, of each row. */
static void set_totals(json_t *words, const struct view *view)
{
	json_t *totals = json_array(), *databases = json_array();

	vec__for_each(finding, &view->verdict.ranked)
		json__append(totals, totals_of(*finding));
	for (size_t i = 0; !view->verdict.ranked.nr && i < view->nr_rows; i++) {
		const struct row_key *key = &view->rows[i]->key;

		json__append(totals, totals_of(&(struct finding){
					     .nr_links = 1,
					     .waiters = { .place = row_key__place(key),
							  .backend.query = key->query },
					     .chain = { link__of_key(key) } }));
	}
	json__set(words, "totals", totals);
	for (int source = 0; source < NR_SOURCES; source++) {
		if (source__is_database(source))
			json__append(databases, json__text(source_names[source]));
	}
	json__set(words, "databases", databases);
}

static void html__write(const struct view *view, FILE *out)
{
	json_t *words = json_object(), *sentences = json_array();
	str_vec remarks = {};
	struct text_buffer data;

	/* The browser breaks the lines. */
	wrap__width = INT_MAX;
	view__remarks(view, view->verdict.diagnosis, &remarks);
	vec__for_each(remark, &remarks)
		json__append(sentences, json__text(*remark));
	json__set(words, "remarks", sentences);
	remarks__free(&remarks);
	set_totals(words, view);
	if (view->verdict.diagnosis)
		set_answer(words, view);
	fprintf(out, "%s<style>\n%s</style>\n", page_html, page_css);
	json__dump(words, 0, text__open(&data));
	write_data("words", &data, out);
	json_output.write(view, text__open(&data));
	write_data("run", &data, out);
	fprintf(out, "<script>\nwindow.drawn = (async () => {\n%s})();\n</script>\n</html>\n",
		page_js);
}

const struct output_ops html_output = {
	.name = "html",
	.write = html__write,
	.whole_run = true,
	.draws_timeline = true,
};
