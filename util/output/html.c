// SPDX-License-Identifier: GPL-2.0
/* One page that needs nothing else: the run as JSON, and the script that draws it. */
#include "base/text.h"
#include "output/output.h"

#define EMBED(name, path)         \
	extern const char name[]; \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(page_html, "util/output/page.html");
EMBED(page_js, "util/output/page.js");

/* Only "<" could end a script element. In JSON it can be only in a string. */
static void write_data(const char *tag, struct text_buffer *data, const char *less_than, FILE *out)
{
	fprintf(out, "<script %s>", tag);
	for (const char *c = text__close(data); *c; c++) {
		if (*c == '<')
			fputs(less_than, out);
		else
			fputc(*c, out);
	}
	fputs("</script>\n", out);
	free(data->data);
}

static void html__write(const struct view *view, FILE *out)
{
	struct text_buffer data;

	fputs(page_html, out);
	output__remarks(view, "", text__open(&data));
	write_data("id=\"remarks-text\" type=\"text/plain\"", &data, "\\x3c", out);
	if (view->verdict.diagnosis) {
		why__write_answer(view, text__open(&data));
		write_data("id=\"answer-text\" type=\"text/plain\"", &data, "\\x3c", out);
	}
	json_output.write(view, text__open(&data));
	write_data("id=\"run\" type=\"application/json\"", &data, "\\u003c", out);
	fprintf(out, "<script>\n%s</script>\n</html>\n", page_js);
}

const struct output_ops html_output = {
	.name = "html",
	.write = html__write,
	.whole_run = true,
	.draws_timeline = true,
};
