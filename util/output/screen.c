// SPDX-License-Identifier: GPL-2.0
#include "output/screen.h"
#include "base/msg.h"
#include "base/text.h"
#include "output/fitted.h"
#include "output/output.h"
#include "output/wrap.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#define ESCAPE 27
#define HEADER_LINES 3
#define MAX_STACKS 5
#define MAX_BOTTLENECKS 3
#define NARROWEST_TEXT 60

static const char help[] =
	"Keys\n\n"
	"  c l t o      rows by caller, lock, thread or holder (which restarts the trace)\n"
	"  s S          sort by the next or the previous column\n"
	"  /            show only rows with some text; Escape shows all again\n"
	"  Up Down      choose a row; also PgUp, PgDn, Home and End\n"
	"  Enter        its findings, histogram and stacks; Enter again goes back\n"
	"  p Space      pause\n"
	"  i            the last interval, or the sum (which restarts past 200,000 rows)\n"
	"  z            start again from zero\n"
	"  ? h          this help\n"
	"  q            quit\n";

static const char key_summary[] =
	"c/l/t/o view   s sort   / filter   Enter open   p pause   ? help   q quit";

static SCREEN *terminal;
static struct termios modes_before;

int screen__open(void)
{
	setlocale(LC_CTYPE, "");
	tcgetattr(STDIN_FILENO, &modes_before);
	terminal = newterm(NULL, stdout, stdin);
	if (!terminal)
		return fail(EINVAL, "top does not know the terminal '%s'; set TERM",
			    getenv("TERM") ?: "");
	cbreak();
	noecho();
	curs_set(0);
	set_escdelay(25);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	return 0;
}

void screen__close(void)
{
	if (!terminal)
		return;
	endwin();
	/* curses does this through standard output, which may have been put aside: see spool.c. */
	tcsetattr(STDIN_FILENO, TCSANOW, &modes_before);
	delscreen(terminal);
	terminal = NULL;
}

static void put_line(int y, const char *text, attr_t look)
{
	if (y < 0 || y >= LINES)
		return;
	/* Inserting cuts a long line off, where adding would wrap it. */
	mvinsstr(y, 0, text);
	mvchgat(y, 0, -1, look, 0, NULL);
}

/* Draws lines from @y on, the first @skip left out, and the @marked one in reverse. */
static void put_text(int y, char *text, size_t skip, size_t marked)
{
	char *line;

	for (size_t i = 0; y < LINES - 1 && (line = strsep(&text, "\n")); i++) {
		if (i >= skip)
			put_line(y++, line, i == marked ? A_REVERSE : A_NORMAL);
	}
}

static bool has_text(const struct view *view, const struct row *row, const char *search)
{
	struct field_list labels = fields__labels(&view->profile);
	bool found = !*search;

	for (size_t i = 0; !found && i < labels.nr; i++) {
		char *text = field__label(labels.at[i], row);

		found = strcasestr(text, search);
		free(text);
	}
	return found;
}

static void draw_rows(struct screen *screen, struct view *shown)
{
	size_t room = MAX(LINES - HEADER_LINES - 1, 1), first = screen->selected / room * room;
	struct text_buffer table;
	char *rest;

	shown->rows += first;
	shown->nr_rows = MIN(shown->nr_rows - first, room);
	fitted__write(shown, COLS, text__open(&table));
	rest = text__close(&table);
	put_line(HEADER_LINES - 1, strsep(&rest, "\n"), A_BOLD);
	put_text(HEADER_LINES, rest, 0, shown->nr_rows ? screen->selected - first : ~0UL);
	free(table.data);
}

static bool is_behind(const struct view *view, const struct row *row,
		      const struct bottleneck *bottleneck)
{
	vec__for_each(index, &bottleneck->findings) {
		if (view__is_behind(view, row, view->verdict.ranked.at[*index]))
			return true;
	}
	return false;
}

static void write_bottlenecks(const struct view *view, const struct row *row, FILE *out)
{
	size_t nr = 0;

	wrap__width = MAX(COLS, NARROWEST_TEXT);
	for (size_t i = 0; i < view->verdict.bottlenecks.nr && nr < MAX_BOTTLENECKS; i++) {
		if (is_behind(view, row, &view->verdict.bottlenecks.at[i]))
			why__write_bottleneck(view, i, ++nr, out);
	}
	if (view->verdict.diagnosis)
		fputs(nr ? "\n" : "\nNo finding is of this row alone.\n\n", out);
}

static void draw_detail(const struct screen *screen, const struct view *view,
			const struct profile *source, const struct row *row)
{
	struct view_opts opts = *view->opts;
	struct text_buffer page;
	struct view one = *view;

	opts.hist = true;
	one.opts = &opts;
	one.rows = &row;
	one.nr_rows = 1;
	fitted__write(&one, COLS, text__open(&page));
	write_bottlenecks(view, row, page.file);
	table_output.write(&one, page.file);
	opts = *view->opts;
	opts.within = row;
	opts.within_dims = opts.dims;
	opts.dims |= DIM_CALLER | DIM_STACK;
	opts.max_rows = MAX_STACKS;
	view__build(&one, source, &opts);
	fputs("\nIts stacks\n\n", page.file);
	table_output.write(&one, page.file);
	view__release(&one);
	put_text(HEADER_LINES - 1, text__close(&page), screen->scroll, ~0UL);
	free(page.data);
}

static void draw_help(const struct screen *screen, const struct view *view)
{
	struct text_buffer page;

	fputs(help, text__open(&page));
	output__remarks(view, "", page.file);
	put_text(HEADER_LINES - 1, text__close(&page), screen->scroll, ~0UL);
	free(page.data);
}

static const char *gravest(const str_vec *remarks)
{
	for (int i = 0; i < NR_LOSSES; i++) {
		vec__for_each(remark, remarks) {
			if (loss_info[i].effect != LOST_OTHER &&
			    ends_with(*remark, loss_info[i].reason))
				return *remark;
		}
	}
	return remarks->at[0];
}

/* Rows can fill the screen, so this has a line of its own. The help has all remarks. */
static void draw_first_remark(const struct view *view)
{
	str_vec remarks = {};

	view__remarks(view, false, &remarks);
	if (remarks.nr) {
		struct text_buffer line;

		fputs(remarks.nr > 1 ? "(? shows more) " : "", text__open(&line));
		text__write(line.file, gravest(&remarks), "");
		put_line(1, text__close(&line), A_NORMAL);
		free(line.data);
	}
	remarks__free(&remarks);
}

static void draw_footer(const struct screen *screen)
{
	char *text;

	if (screen->typing || *screen->search)
		text = xformat("Filter: %s%s", screen->search, screen->typing ? "_" : "");
	else
		text = xstrcopy(key_summary);
	put_line(LINES - 1, text, A_REVERSE);
	free(text);
}

void screen__draw(struct screen *screen, const struct profile *profile,
		  const struct view_opts *opts, const char *title)
{
	struct view view, shown;

	view__build(&view, profile, opts);
	shown = view;
	shown.nr_rows = 0;
	for (size_t i = 0; i < view.nr_rows; i++) {
		if (has_text(&view, view.rows[i], screen->search))
			view.rows[shown.nr_rows++] = view.rows[i];
		/* An open row stays open while others pass it. */
		if (screen->page == PAGE_DETAIL && shown.nr_rows &&
		    !memcmp(&view.rows[shown.nr_rows - 1]->key, &screen->key, sizeof(screen->key)))
			screen->selected = shown.nr_rows - 1;
	}
	screen->selected = MIN(screen->selected, MAX(shown.nr_rows, 1) - 1);
	if (shown.nr_rows)
		screen->key = view.rows[screen->selected]->key;
	erase();
	put_line(0, title, A_REVERSE);
	draw_footer(screen);
	if (screen->page != PAGE_HELP)
		draw_first_remark(&view);
	if (screen->page == PAGE_HELP)
		draw_help(screen, &view);
	else if (screen->page == PAGE_DETAIL && shown.nr_rows)
		draw_detail(screen, &view, profile, view.rows[screen->selected]);
	else
		draw_rows(screen, &shown);
	refresh();
	view__release(&view);
}

static void type(struct screen *screen, int key)
{
	size_t len = strlen(screen->search);

	if (key == ESCAPE)
		screen->search[0] = '\0';
	else if ((key == KEY_BACKSPACE || key == 127 || key == '\b') && len)
		screen->search[len - 1] = '\0';
	else if (key >= ' ' && key <= '~' && len + 1 < sizeof(screen->search))
		memcpy(screen->search + len, (char[]){ key, '\0' }, 2);
	screen->typing = key != ESCAPE && key != '\n' && key != KEY_ENTER;
}

static void turn_to(struct screen *screen, enum screen_page page)
{
	screen->page = screen->page == PAGE_ROWS ? page : PAGE_ROWS;
	screen->scroll = 0;
}

static size_t lines_moved_by(int key)
{
	if (key == KEY_UP || key == KEY_DOWN)
		return 1;
	if (key == KEY_PPAGE || key == KEY_NPAGE)
		return LINES / 2;
	/* Home and End: further than any list is long. */
	return 1 << 30;
}

static bool navigate(struct screen *screen, int key)
{
	size_t *at = screen->page == PAGE_ROWS ? &screen->selected : &screen->scroll;
	size_t step = lines_moved_by(key);

	if (key == KEY_UP || key == KEY_PPAGE || key == KEY_HOME)
		*at -= MIN(*at, step);
	else if (key == KEY_DOWN || key == KEY_NPAGE ||
		 (key == KEY_END && screen->page == PAGE_ROWS))
		*at += step;
	else if (key == '\n' || key == KEY_ENTER)
		turn_to(screen, PAGE_DETAIL);
	else if (key == '?' || key == 'h')
		turn_to(screen, PAGE_HELP);
	else if (key == ESCAPE && screen->page != PAGE_ROWS)
		turn_to(screen, PAGE_ROWS);
	else if (key == '/' || key == ESCAPE)
		*screen = (struct screen){ .typing = key == '/' };
	else
		return false;
	return true;
}

int screen__key(struct screen *screen)
{
	int key = getch();

	if (key == ERR)
		return 0;
	if (screen->typing)
		type(screen, key);
	else if (!navigate(screen, key))
		return key;
	return KEY_REFRESH;
}
