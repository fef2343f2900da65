// SPDX-License-Identifier: GPL-2.0
/*
 * Names from the pages of a server's catalog, with no help from it. This runs in a child of ours.
 *
 * The rows of pg_class, pg_namespace and pg_database all begin with an OID and a name. The latest
 * state of a page is in the shared buffers, or if it is not there in the file.
 *
 * A page also keeps the old versions of its rows. Which one counts is told by the marks that the
 * server leaves on a version once it knows the fate of its transactions. Whoever locks a table has
 * looked it up, so those are mostly there. Where they leave two names open, there is none.
 */
#include "base/alloc.h"
#include "locks/postgres/server.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#define PG_CLASS 1259
#define PG_DATABASE 1262
#define PG_NAMESPACE 2615
#define ROW_NAME 4
#define CLASS_SCHEMA 68
#define CLASS_FILE 88

#define FILE_MAP_MAGIC 0x592717
#define FILE_MAP_ENTRIES 62
#define BLOCK_BYTES 8192
#define SEGMENT_BLOCKS 131072

#define PAGE_ITEMS_END 12
#define PAGE_FORMAT 18
#define PAGE_ITEMS 24
#define KNOWN_FORMAT (BLOCK_BYTES | 4)
#define ITEM_IS_ROW 1
#define VERSION_MARKS 20
#define VERSION_HEADER_SIZE 22
#define VERSION_LEAST_BYTES 24

enum version_mark {
	END_IS_ONLY_A_LOCK = 0x80,
	BEGIN_COMMITTED = 0x100,
	BEGIN_ABORTED = 0x200, /* with the one before: frozen */
	END_COMMITTED = 0x400,
	HAS_NO_END = 0x800,
};

#define BUFFER_IS_VALID BIT(24)
#define BUFFERS_AT_ONCE 16384

struct buffer {
	u32 tablespace, database, file, fork, block;
	u32 index, state;
	u32 rest[9];
};

struct entry {
	struct {
		char name[PG_NAME_BYTES];
		u32 schema, file;
	} row;
	int certainty;
	bool has_rival;
};

struct scan {
	const struct pg_question *question;
	u32 catalog, database;
	struct map entries; /* by OID */
	struct map blocks;  /* that have been taken from the buffers */
};

/* 0 for a version that is dead. */
static int certainty_of(u16 marks)
{
	bool has_no_end = marks & (HAS_NO_END | END_IS_ONLY_A_LOCK);

	if ((marks & (BEGIN_COMMITTED | BEGIN_ABORTED)) == BEGIN_ABORTED ||
	    (!has_no_end && (marks & END_COMMITTED)))
		return 0;
	return marks & BEGIN_COMMITTED ? 2 + has_no_end : 1;
}

static bool is_wanted(const struct scan *scan, u32 oid)
{
	return scan->catalog == PG_NAMESPACE || oid == PG_NAMESPACE ||
	       (oid >= scan->question->first && oid <= scan->question->last);
}

static void add_version(struct scan *scan, const u8 *version, u32 size)
{
	u32 header = version[VERSION_HEADER_SIZE], oid;
	u32 needed = scan->catalog == PG_CLASS ? CLASS_FILE + sizeof(u32) : CLASS_SCHEMA;
	struct entry found = { .certainty = certainty_of(u16_at(version + VERSION_MARKS)) }, *entry;
	const u8 *row = version + MIN(header, size);

	if (!found.certainty || header + needed > size || !row[ROW_NAME] || row[CLASS_SCHEMA - 1])
		return;
	oid = u32_at(row);
	if (!is_wanted(scan, oid))
		return;
	memcpy(found.row.name, row + ROW_NAME, PG_NAME_BYTES);
	if (scan->catalog == PG_CLASS) {
		found.row.schema = u32_at(row + CLASS_SCHEMA);
		found.row.file = oid == PG_NAMESPACE ? u32_at(row + CLASS_FILE) : 0;
	}
	entry = map__get(&scan->entries, &oid, sizeof(oid), sizeof(*entry));
	if (found.certainty > entry->certainty)
		*entry = found;
	else if (found.certainty == entry->certainty)
		entry->has_rival |= memcmp(&found.row, &entry->row, sizeof(found.row)) != 0;
}

static void add_page(struct scan *scan, const u8 page[BLOCK_BYTES])
{
	u32 end = MIN(u16_at(page + PAGE_ITEMS_END), BLOCK_BYTES);

	if (u16_at(page + PAGE_FORMAT) != KNOWN_FORMAT)
		return;
	for (u32 at = PAGE_ITEMS; at + sizeof(u32) <= end; at += sizeof(u32)) {
		u32 item = u32_at(page + at), offset = item & 0x7fff, size = item >> 17;

		if ((item >> 15 & 3) == ITEM_IS_ROW && size >= VERSION_LEAST_BYTES &&
		    offset + size <= BLOCK_BYTES)
			add_version(scan, page + offset, size);
	}
}

/* False if the page changed while it was read. One that has left the buffer is in the file. */
static bool add_buffer(struct scan *scan, const struct buffer *buffer, u64 descriptor)
{
	const struct pg_server *server = scan->question->server;
	u64 addr = pg_server__number(server, server->buffer_blocks, sizeof(u64)) +
		   (u64)buffer->index * BLOCK_BYTES;
	u8 page[BLOCK_BYTES], again[BLOCK_BYTES];
	struct buffer now;

	if (!pg_server__read(server, addr, page, sizeof(page)) ||
	    !pg_server__read(server, addr, again, sizeof(again)) ||
	    !pg_server__read(server, descriptor, &now, sizeof(now)))
		return false;
	if (memcmp(&now, buffer, offsetof(struct buffer, state)) != 0)
		return true;
	if (memcmp(page, again, sizeof(page)) != 0)
		return false;
	add_page(scan, page);
	map__get(&scan->blocks, &buffer->block, sizeof(u32), 0);
	return true;
}

static bool add_buffers(struct scan *scan, u32 file)
{
	const struct pg_server *server = scan->question->server;
	u64 first = pg_server__number(server, server->buffer_descriptors, sizeof(u64));
	u32 nr = pg_server__number(server, server->nr_buffers, sizeof(u32));
	struct buffer *buffers = xzalloc(BUFFERS_AT_ONCE, sizeof(*buffers));
	bool is_whole = nr;

	for (u32 i = 0; is_whole && i < nr; i++) {
		const struct buffer *buffer = &buffers[i % BUFFERS_AT_ONCE];
		u64 addr = first + i * sizeof(*buffer);

		if (buffer == buffers)
			is_whole = pg_server__read(server, addr, buffers,
						   MIN(nr - i, BUFFERS_AT_ONCE) * sizeof(*buffer));
		is_whole &= buffer->index == i;
		if (is_whole && buffer->database == scan->database && buffer->file == file &&
		    !buffer->fork && (buffer->state & BUFFER_IS_VALID)) {
			is_whole = add_buffer(scan, buffer, addr);
			is_whole = is_whole || add_buffer(scan, buffer, addr);
		}
	}
	free(buffers);
	return is_whole;
}

/* Returns its size, or -1. */
static off_t open_file(const char *name, int *fd)
{
	struct stat st;

	*fd = open(name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	return *fd >= 0 && !fstat(*fd, &st) && S_ISREG(st.st_mode) ? st.st_size : -1;
}

/* The buffers come first: a page may be written out and leave them at any time. */
static bool read_catalog(struct scan *scan, u32 file)
{
	u8 page[BLOCK_BYTES];
	char name[16];
	off_t size;
	int fd;

	snprintf(name, sizeof(name), "%u", file);
	size = open_file(name, &fd);
	if (size < 0 || size / BLOCK_BYTES >= SEGMENT_BLOCKS || !add_buffers(scan, file))
		return false;
	for (u32 block = 0; block < size / BLOCK_BYTES; block++) {
		if (map__find(&scan->blocks, &block, sizeof(block)))
			continue;
		if (pread(fd, page, sizeof(page), (off_t)block * BLOCK_BYTES) != sizeof(page))
			return false;
		add_page(scan, page);
	}
	return true;
}

/* The files of the first catalogs cannot be listed in a catalog, and have a list of their own. */
static u32 mapped_file_of(u32 catalog)
{
	struct {
		u32 magic, nr;
		struct {
			u32 catalog, file;
		} at[FILE_MAP_ENTRIES];
	} list;
	int fd;

	if (open_file("pg_filenode.map", &fd) < 0 ||
	    read(fd, &list, sizeof(list)) != sizeof(list) || list.magic != FILE_MAP_MAGIC)
		return 0;
	for (u32 i = 0; i < MIN(list.nr, FILE_MAP_ENTRIES); i++) {
		if (list.at[i].catalog == catalog)
			return list.at[i].file;
	}
	return 0;
}

static bool enter_directory(const struct pg_question *question)
{
	char path[64];
	glob_t found;

	snprintf(path, sizeof(path), "/proc/%d/cwd", question->server->postmaster);
	if (chdir(path))
		return false;
	if (question->is_for_databases)
		return !chdir("global");
	snprintf(path, sizeof(path), "base/%u", question->database);
	if (!chdir(path))
		return true;
	snprintf(path, sizeof(path), "pg_tblspc/*/PG_%u_*/%u", question->server->layout->major,
		 question->database);
	return !glob(path, 0, NULL, &found) && found.gl_pathc == 1 && !chdir(found.gl_pathv[0]);
}

static const struct entry *find(const struct scan *scan, u32 oid)
{
	const struct entry *entry = map__find(&scan->entries, &oid, sizeof(oid));

	return entry && !entry->has_rival ? entry : NULL;
}

bool pg_pages__ask(const struct pg_question *question, FILE *out)
{
	struct scan named = { .question = question,
			      .catalog = question->is_for_databases ? PG_DATABASE : PG_CLASS,
			      .database = question->database };
	struct scan schemas = { question, PG_NAMESPACE, question->database, {}, {} };
	const struct entry *entry, *schema;

	if (!question->server->layout || !enter_directory(question) ||
	    !read_catalog(&named, mapped_file_of(named.catalog)))
		return false;
	entry = find(&named, PG_NAMESPACE);
	if (named.catalog == PG_CLASS && (!entry || !read_catalog(&schemas, entry->row.file)))
		return false;
	map__for_each(entry, &named.entries) {
		struct pg_answer answer = { .oid = u32_at(map__key(entry)) };

		schema = find(&schemas, entry->row.schema);
		if (!answer.oid || entry->has_rival || (named.catalog == PG_CLASS && !schema))
			continue;
		if (schema)
			memcpy(answer.schema, schema->row.name, PG_NAME_BYTES);
		memcpy(answer.name, entry->row.name, PG_NAME_BYTES);
		fwrite(&answer, sizeof(answer), 1, out);
	}
	return true;
}
