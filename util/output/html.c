// SPDX-License-Identifier: GPL-2.0
/* One page that needs nothing else: the run as JSON, our words for it, and the scripts that draw
 * it. */
#include "base/text.h"
#include "output/bottleneck_text.h"
#include "output/finding_text.h"
#include "output/json.h"
#include "output/output.h"
#include "output/wrap.h"

#include <limits.h>

#define INCLUDE(file) ".incbin \"util/output/page/" file "\"\n"
#define EMBED(name, files)        \
	extern const char name[]; \
	__asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection")

EMBED(page_html, INCLUDE("page.html"));
EMBED(page_css, INCLUDE("page.css"));
EMBED(page_js, INCLUDE("base.js") INCLUDE("answer.js") INCLUDE("timeline.js") INCLUDE("flame.js")
		       INCLUDE("tables.js"));

#define MAX_DRAWN_BOTTLENECKS 50

/* Only "<" could end a script element. In JSON it can be only in a string. */
static void write_data(const char *id, struct text_buffer *data, FILE *out)
{
	fprintf(out, "<script id=\"%s\" type=\"application/json\">", id);
	for (const char *c = text__close(data); *c; c++) {
		if (*c == '<')
			fputs("\\u003c", out);
		else
			fputc(*c, out);
	}
	fputs("</script>\n", out);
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
	why__write_bottleneck(view, index, index + 1, text__open(&text));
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
	if (view->verdict.diagnosis)
		set_answer(words, view);
	fprintf(out, "%s<style>\n%s</style>\n", page_html, page_css);
	json__dump(words, 0, text__open(&data));
	write_data("words", &data, out);
	json_output.write(view, text__open(&data));
	write_data("run", &data, out);
	fprintf(out, "<script>\n%s</script>\n</html>\n", page_js);
}

const struct output_ops html_output = {
	.name = "html",
	.write = html__write,
	.whole_run = true,
	.draws_timeline = true,
};
