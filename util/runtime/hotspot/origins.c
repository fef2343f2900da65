// SPDX-License-Identifier: GPL-2.0
/*
 * Which jar a Java class was loaded from, and whether that is an installed library.
 *
 *   Class → ProtectionDomain → CodeSource → URL → its path
 *
 * The first of these references is in a field that the machine adds to Class by itself, and that
 * has no name in some releases. So it is found by the class of the object that it refers to.
 */
#include "base/intern.h"
#include "base/text.h"
#include "bpf_skel/vm/hotspot.h"
#include "runtime/hotspot/hotspot.h"

#include <string.h>

/* The fields of a Class end before this, and its static variables follow. */
#define MIRROR_BYTES 160

static u64 field_of(const struct hotspot *hs, u64 object, const char *name)
{
	const struct vm_layout *vm = &hs->vm.layout;
	u32 offset = object ? hotspot__field_offset(hs, hotspot_class_of(vm, object), name) : 0;

	return offset ? hotspot_field(vm, object, offset) : 0;
}

static u64 domain_of(struct hotspot *hs, u64 mirror)
{
	const struct vm_layout *vm = &hs->vm.layout;

	for (u32 at = hs->array_length; !hs->class_domain && at < MIRROR_BYTES; at += sizeof(u32)) {
		u64 object = hotspot_field(vm, mirror, at);

		if (object && hotspot__class_name(hs, hotspot_class_of(vm, object)) ==
				      intern("java.security.ProtectionDomain"))
			hs->class_domain = at;
	}
	return hs->class_domain ? hotspot_field(vm, mirror, hs->class_domain) : 0;
}

/* A jar inside another has a path such as "app.jar!/BOOT-INF/lib/pool.jar!/". */
static const char *installed_jar(char *path)
{
	static const char *const folders[] = { "/lib/", "/libs/", "/usr/share/", "/.m2/",
					       "/.gradle/" };
	size_t length = strlen(path);

	while (length && strchr("!/", path[length - 1]))
		path[--length] = '\0';
	/* That is where Gradle leaves the application's own. */
	if (!ends_with(path, ".jar") || strstr(path, "/build/libs/"))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		if (strstr(path, folders[i]))
			return intern(basename(path));
	}
	return NULL;
}

const char *hotspot__library_of(struct hotspot *hs, u64 class)
{
	u64 at = class + hotspot__at(hs, HS_CLASS_MIRROR);
	u64 mirror = hotspot_wide_reference(&hs->vm.layout,
					    hs->version == 8 ? at : vm_u64(&hs->vm.layout, at));
	u64 domain = mirror && hotspot__has(hs, HS_CLASS_MIRROR) ? domain_of(hs, mirror) : 0;
	u64 url = field_of(hs, field_of(hs, domain, "codesource"), "location");
	char path[MAX_VM_NAME];

	return hotspot__read_string(hs, field_of(hs, url, "path"), path) ? installed_jar(path) :
									   NULL;
}
