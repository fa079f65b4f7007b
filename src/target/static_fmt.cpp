// Debian has no static archive of fmt, but its headers hold all of its source.
#define FMT_STATIC_THOUSANDS_SEPARATOR ','  // Spares the C++ library's locales, which are large.
#define FMT_USE_LONG_DOUBLE 0
#include <fmt/format-inl.h>

template fmt::detail::thousands_sep_result<char> fmt::detail::thousands_sep_impl(locale_ref);
template char fmt::detail::decimal_point_impl(locale_ref);
