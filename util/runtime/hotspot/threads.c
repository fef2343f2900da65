// SPDX-License-Identifier: GPL-2.0
/*
 * The names of HotSpot's threads, and which of them owns a lock.
 *
 * A lock that was taken without contention has no monitor. The first waiter makes one, and cannot
 * tell whose the lock is. So besides a thread, or from 24 on its number, a monitor's owner may be
 * an address on the owner's stack, or a mark which says that the object is in the owner's own list.
 */
#include "base/intern.h"
#include "base/units.h"
#include "bpf_skel/vm/hotspot.h"
#include "runtime/hotspot/hotspot.h"

#define MAX_LISTED_LOCKS 16
#define MAX_KNOWN_OWNERS 4096
#define CLASS_NEAR_WORDS 192
#define OWNER_KEEPS_NS (20 * NSEC_PER_MSEC)

struct known_owner {
	u64 checked_at;
	u32 id;
};

static void look_for_carrier(struct hotspot *hs, u64 object)
{
	u64 class = hotspot_class_of(&hs->vm.layout, object);

	if (class == hs->plain_thread_class || hs->vm.blind_spot)
		return;
	hs->plain_thread_class = class;
	if (hotspot__class_name(hs, class) == intern("jdk.internal.misc.CarrierThread"))
		hs->vm.blind_spot =
			"a Java program has virtual threads, whose waits are seen only while "
			"they block the threads that carry them";
}

static u64 name_of(const struct hotspot *hs, u64 thread, u64 *object)
{
	*object = hotspot_object(&hs->vm.layout, thread + hotspot__at(hs, HS_THREAD_OBJECT));
	return hotspot_field(&hs->vm.layout, *object, hs->thread_name);
}

bool hotspot__name_thread(struct vm *vm, u64 thread, char name[MAX_VM_NAME])
{
	struct hotspot *hs = hotspot_of(vm);
	const struct vm_layout *layout = &vm->layout;
	u64 object, string = name_of(hs, thread, &object);
	u64 array = hotspot_field(layout, string, hs->string_bytes);

	if (!hotspot__read_string(hs, string, name))
		return false;
	look_for_carrier(hs, object);
	/* A collector may have moved any of them meanwhile. */
	return array == hotspot_field(layout, name_of(hs, thread, &object), hs->string_bytes);
}

static bool lists_object(const struct hotspot *hs, u64 thread, u64 object)
{
	u64 list = thread + hotspot__at(hs, HS_LOCK_STACK);
	u64 at = list + hotspot__at(hs, HS_LOCK_STACK_BASE);
	u64 end = thread + hotspot__read(hs, list, HS_LOCK_STACK_TOP);

	for (size_t i = 0; i < MAX_LISTED_LOCKS && at < end; i++, at += sizeof(u64)) {
		if (vm_u64(&hs->vm.layout, at) == object)
			return true;
	}
	return false;
}

static bool has_on_stack(const struct hotspot *hs, u64 thread, u64 addr)
{
	return hotspot__read(hs, thread, HS_STACK_BASE) - addr - 1 <
	       hotspot__read(hs, thread, HS_STACK_SIZE);
}

/* The mark goes with the first release, so if it is still there, so is the same owner. */
static u32 anonymous_owner(struct hotspot *hs, u64 monitor)
{
	u64 object = hotspot_object(&hs->vm.layout, monitor + hotspot__at(hs, HS_MONITOR_OBJECT));
	u64 on_stack = hotspot__read(hs, monitor, HS_STACK_LOCKER);
	const struct vm_thread *thread;

	if (hotspot__read(hs, monitor, HS_MONITOR_OWNER) != ANONYMOUS_OWNER)
		return 0;
	map__for_each(thread, &hs->vm.threads) {
		if (!thread->addr)
			continue;
		if (on_stack ? has_on_stack(hs, thread->addr, on_stack) :
			       object && lists_object(hs, thread->addr, object))
			return hotspot__read(hs, monitor, HS_MONITOR_OWNER) == ANONYMOUS_OWNER ?
				       *(const u32 *)map__key(thread) :
				       0;
	}
	return 0;
}

/* The structure of a thread that has ended may be another's by now. */
static bool is_owner(const struct hotspot *hs, const struct vm_thread *thread, u64 owner)
{
	if (!thread || !thread->addr)
		return false;
	if (thread->addr != owner &&
	    !(hotspot__has(hs, HS_OWNER_ID) ?
		      hotspot__read(hs, thread->addr, HS_OWNER_ID) == owner :
		      has_on_stack(hs, thread->addr, owner)))
		return false;
	return hotspot_thread_id(&hs->vm.layout, thread->addr) == *(const u32 *)map__key(thread);
}

static u32 search(struct hotspot *hs, u64 owner)
{
	const struct vm_thread *thread;

	if (owner & OWNER_IS_ANONYMOUS)
		return anonymous_owner(hs, owner & ~OWNER_IS_ANONYMOUS);
	map__for_each(thread, &hs->vm.threads) {
		if (is_owner(hs, thread, owner))
			return *(const u32 *)map__key(thread);
	}
	return 0;
}

u32 hotspot__owner(struct vm *vm, u64 owner)
{
	struct known_owner *known = map__find(&vm->owners, &owner, sizeof(owner));
	struct hotspot *hs = hotspot_of(vm);
	u32 id = known ? known->id : 0;

	if (known && now_ns() - known->checked_at < OWNER_KEEPS_NS)
		return id;
	if (!vm__can_be_read(vm))
		return 0;
	if (!is_owner(hs, map__find(&vm->threads, &id, sizeof(id)), owner))
		id = search(hs, owner);
	if (!id) {
		vm__refresh_threads(vm, known || (owner & OWNER_IS_ANONYMOUS) ? VM_MISSES_AGAIN :
										VM_MISSES_NEW);
		id = search(hs, owner);
	}
	if (map__size(&vm->owners) >= MAX_KNOWN_OWNERS)
		map__clear(&vm->owners);
	if (!(owner & OWNER_IS_ANONYMOUS))
		*(struct known_owner *)map__get(&vm->owners, &owner, sizeof(owner),
						sizeof(*known)) =
			(struct known_owner){ now_ns(), id };
	return id;
}

u64 hotspot__find_condition(struct vm *vm, u64 thread)
{
	return hotspot__read(hotspot_of(vm), thread, HS_WAITING_MONITOR);
}

/*
 * A thread does not note which class it waits for. But the machine's frames that wait have it among
 * their words, and it is the only kind of word that leads to a pool of constants that leads back.
 */
bool hotspot__find_class_init(struct vm *vm, u64 thread, u64 sp, struct class_init *found)
{
	struct hotspot *hs = hotspot_of(vm);
	u64 words[CLASS_NEAR_WORDS];

	vm_read(&vm->layout, sp, words, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		u64 class = address_or_zero(words[i]), initialiser;

		if (!class || class % sizeof(u64) || class - sp < sizeof(words) ||
		    hotspot__read(hs, hotspot__read(hs, class, HS_CLASS_POOL), HS_POOL_CLASS) !=
			    class)
			continue;
		initialiser = hotspot__read(hs, class, HS_CLASS_INITIALISER);
		/* A subclass that it initialises itself is further down. */
		if (!initialiser || initialiser == thread)
			continue;
		*found = (struct class_init){ class, hotspot__class_name(hs, class),
					      hotspot_thread_id(&vm->layout, initialiser) %
						      MAX_PIDS };
		return true;
	}
	return false;
}
