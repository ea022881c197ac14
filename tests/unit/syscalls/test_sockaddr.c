#include "calls.h"

#include <arpa/inet.h>
#include <linux/netlink.h>

static void assert_address(const struct syscall_capture *capture, const char *expected)
{
	g_autofree char *args = g_strconcat("3, ", expected, ", 0", NULL);

	assert_args(with(CALL("connect", 3, POINTER, 0), capture), args);
}

static void test_local(G_GNUC_UNUSED void **state)
{
	assert_address(TEXT(1, "\1\0/run/x\0junk", 0), "{sa_family=AF_UNIX, sun_path=\"/run/x\"}");
	assert_address(TEXT(1, "\1\0/run/x", 0), "{sa_family=AF_UNIX, sun_path=\"/run/x\"}");
	assert_address(TEXT(1, "\1\0\0a\0b", 0), "{sa_family=AF_UNIX, sun_path=@\"a\\0b\"}");
	assert_address(TEXT(1, "\1\0", 0), "{sa_family=AF_UNIX}");
}

static void test_internet(G_GNUC_UNUSED void **state)
{
	struct sockaddr_in inet = { AF_INET, htons(80), { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 inet6 = { AF_INET6, htons(443), 0, IN6ADDR_LOOPBACK_INIT, 2 };

	assert_address(OBJECT(1, inet), "{sa_family=AF_INET, sin_port=htons(80), "
					"sin_addr=inet_addr(\"127.0.0.1\")}");
	assert_address(OBJECT(1, inet6), "{sa_family=AF_INET6, sin6_port=htons(443), "
					 "sin6_addr=\"::1\", sin6_scope_id=2}");
}

static void test_netlink(G_GNUC_UNUSED void **state)
{
	struct sockaddr_nl address = { AF_NETLINK, 0, 7, 0x11 };

	assert_address(OBJECT(1, address), "{sa_family=AF_NETLINK, nl_pid=7, nl_groups=0x11}");
}

static void test_short_or_unknown(G_GNUC_UNUSED void **state)
{
	assert_address(TEXT(1, "\2", 0), "0x1000");
	assert_address(TEXT(1, "\2\0ab", 0), "{sa_family=AF_INET, sa_data=\"ab\"}");
	assert_address(TEXT(1, "\377\0ab", 0), "{sa_family=0xff, sa_data=\"ab\"}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_local),
		cmocka_unit_test(test_internet),
		cmocka_unit_test(test_netlink),
		cmocka_unit_test(test_short_or_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
