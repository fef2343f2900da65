// SPDX-License-Identifier: GPL-2.0
#include "base/proc.h"
#include "base/task_cache.h"
#include "capture/containers.h"

#include "helpers.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(no_name_can_shift_the_fields)
{
	static const char *const names[] = { "", " ", "a) Z 1 (b", "x\rTgid:\t1", "x\nTgid:\t1" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct task_status status;
		struct task_stat stat;

		prctl(PR_SET_NAME, names[i]);
		assert_true(proc__stat(getpid(), &stat));
		assert_string_equal(stat.comm, names[i]);
		assert_int_equal(stat.state, 'R');
		assert_int_equal(stat.parent, getppid());
		assert_in_range((u64)no_name_can_shift_the_fields, stat.start_code, stat.end_code);
		assert_true(proc__status(getpid(), &status));
		assert_int_equal(status.pid, getpid());
		assert_int_equal(status.own_id, getpid());
	}
}

TEST(a_cut_stat_is_refused)
{
	struct task_stat stat;

	assert_false(task_stat__parse(&stat, "1 (init) S 0 1 1"));
	assert_false(task_stat__parse(&stat, "1 (init"));
}

TEST(a_mapping_keeps_its_whole_path)
{
	char line[] = "7f00-7f10 r-xp 00026000 fe:01 42     /a b\rc/lib.so (deleted)\n";
	struct mapping map;

	assert_true(mapping__parse(&map, line));
	assert_true(map.is_code && map.start == 0x7f00 && map.end == 0x7f10);
	assert_true(map.offset == 0x26000 && map.inode == 42);
	assert_string_equal(map.path, "/a b\rc/lib.so");
}

static u32 ended_process(void)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	assert_int_equal(waitpid(child, NULL, 0), child);
	return child;
}

static struct task_entry *add_entry(struct task_cache *all, u32 id)
{
	static u64 key;
	struct task_entry *entry;

	key++;
	entry = map__add(&all->map, &key, sizeof(key), sizeof(*entry));
	entry->id = id;
	return entry;
}

static size_t count_entries(const struct task_cache *all, u32 id)
{
	const struct task_entry *entry;
	size_t nr = 0;

	map__for_each(entry, &all->map)
		nr += entry->id == id;
	return nr;
}

static void sweep_after_more_of(struct task_cache *all, u32 id)
{
	while (!task_cache__is_due(all))
		add_entry(all, id);
	task_cache__sweep(all);
}

TEST(the_dead_outlast_one_sweep_and_no_more)
{
	u32 dead = ended_process();
	struct task_cache all = {};
	struct task_entry *claimed = add_entry(&all, dead);
	size_t nr_lasting;

	add_entry(&all, dead);
	add_entry(&all, getpid());
	sweep_after_more_of(&all, 0);
	nr_lasting = count_entries(&all, 0);
	assert_int_equal(count_entries(&all, dead), 2);
	*claimed = (struct task_entry){ .id = dead };
	sweep_after_more_of(&all, getppid());
	assert_int_equal(count_entries(&all, dead), 1);
	sweep_after_more_of(&all, getppid());
	assert_int_equal(count_entries(&all, dead), 0);
	assert_int_equal(count_entries(&all, getpid()), 1);
	assert_int_equal(count_entries(&all, 0), nr_lasting);
	map__clear(&all.map);
}

TEST(the_dead_do_not_pile_up)
{
	u32 dead = ended_process();
	struct task_cache all = {};

	for (int i = 0; i < 200; i++) {
		sweep_after_more_of(&all, dead);
		assert_in_range(map__size(&all.map), 1, 1000);
	}
	task_cache__limit(&all, 10);
	assert_int_equal(map__size(&all.map), 10);
	map__clear(&all.map);
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(each_runtime_has_its_cgroups)
{
	static const char *const cases[][2] = {
		{ "0::/system.slice/docker-" ID ".scope", ID },
		{ "4:memory:/docker/" ID "/init.scope", ID },
		{ "0::/../../kubepods-pod1f_2e.slice/cri-containerd-" ID ".scope", ID },
		{ "0::/machine.slice/libpod-" ID ".scope/container", ID },
		{ "0::/lxc.payload.web/system.slice/docker-" ID ".scope", "web" },
		{ "0::/machine.slice/systemd-nspawn@db.service/payload", "db" },
		{ "0::/machine.slice/libpod-conmon-" ID ".scope", "" },
		{ "0::/system.slice/docker.service", "" },
		{ "0::/" ID "0", "" },
		{ "0::/", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct container container = {};

		container__read_cgroup(&container, cases[i][0]);
		assert_string_equal(container__identity(&container) ?: "", cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_name_can_shift_the_fields),
		cmocka_unit_test(each_runtime_has_its_cgroups),
		cmocka_unit_test(the_dead_outlast_one_sweep_and_no_more),
		cmocka_unit_test(the_dead_do_not_pile_up),
		cmocka_unit_test(a_cut_stat_is_refused),
		cmocka_unit_test(a_mapping_keeps_its_whole_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
