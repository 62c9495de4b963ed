// Linked into the static Linux binary. A static glibc would load the modules that /etc/nsswitch.conf names, which are
// built for the host's glibc and can crash. This selects the two services that are built into glibc 2.34 and later.

#include <nss.h>

#if !__GLIBC_PREREQ(2, 34)
#error "a static binary needs glibc 2.34 or later to resolve host names"
#endif

[[gnu::constructor]] static void select_builtin_nss_services(void) {
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
}
