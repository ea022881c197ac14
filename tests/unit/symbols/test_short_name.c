#include "symbols/short_name.h"
#include "tests/unit/symbols/workbench.h"

#define STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

static void assert_short(const char *symbol, const char *name, const char *expected)
{
	g_autofree char *shortened = short_name_of(symbol, name, NAME_SHORT);
	assert_string_equal(shortened, expected);
}

static void test_cpp(G_GNUC_UNUSED void **state)
{
	assert_short("_Z", STRING "::size", "std::string::size");
	assert_short("_Z", "std::__1::basic_ostream<wchar_t, T>::put", "std::wostream::put");
	assert_short("_Z", "std::basic_string<char16_t, T>::size", "std::basic_string::size");
	assert_short("_Z", "(anonymous namespace)::f[abi:cxx11]<int>.cold", "f.cold");
	assert_short("_Z", "A<((1)>(2)), void (*)(B<int>)>::f", "A::f");
	assert_short("_Z", "A::f(int) const::{lambda(B<int>)#2}::operator()<int>",
		     "A::f::{lambda#2}::operator()");
}

static void test_operators_are_not_brackets(G_GNUC_UNUSED void **state)
{
	assert_short("_Z", "std::operator<< <T<char> >", "std::operator<<");
	assert_short("_Z", "operator< <int>", "operator<");
	assert_short("_Z", "A<int>::operator->", "A::operator->");
	assert_short("_Z", "A<int>::operator<=>", "A::operator<=>");
	assert_short("_Z", "operator>><int>", "operator>>");
	assert_short("_Z", "A<&B::operator> >::f", "A::f");
	assert_short("_Z", "A::operator B<int>", "A::operator B");
	assert_short("_Z", "my_operator<int>", "my_operator");
}

static void test_rust(G_GNUC_UNUSED void **state)
{
	assert_short("_R", "<a::V<u8> as b::Drop>::drop", "a::V::drop");
	assert_short("_R", "a::call::<fn(u8) -> u8>::{closure#0}", "a::call::{closure#0}");
	assert_short("_R", "<&T as a::Into<U>>::into", "<&T as a::Into>::into");
	assert_short("_R", "<[u8]>::len", "<[u8]>::len");
	assert_short("_Z", "a::<impl b::From<T> for u32>::from", "a::<impl b::From for u32>::from");
}

static void test_other_languages(G_GNUC_UNUSED void **state)
{
	assert_short("", "main.(*List[go.shape.[]int]).Push", "main.(*List).Push");
	assert_short("", "twice<int>", "twice");
	assert_short("", "java.lang.Object.<init>", "java.lang.Object.<init>");
	assert_short("", "JS:*<anonymous> a.js:1", "JS:*<anonymous> a.js:1");
}

static void test_unpaired_brackets_are_kept(G_GNUC_UNUSED void **state)
{
	assert_short("_Z", "a<b<c", "a<b<c");
	assert_short("_Z", "a[abi:x", "a[abi:x");
	assert_short("_Z", "<>", "<>");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_cpp),
		cmocka_unit_test(test_operators_are_not_brackets),
		cmocka_unit_test(test_rust),
		cmocka_unit_test(test_other_languages),
		cmocka_unit_test(test_unpaired_brackets_are_kept),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
