// Visits the members of a plain struct without being told their names. Plans and options cross the
// link whole, and a member that someone forgot to list would be zero on the board, without a word.
#pragma once

#include <cstddef>
#include <type_traits>

namespace sonde::remote {

struct AnyMember {
  template <typename T>
  operator T() const;
};

// The most values that the struct's braces take.
template <typename Struct, typename... Found>
constexpr size_t member_count() {
  if constexpr (requires { Struct{Found{}..., AnyMember{}}; }) {
    return member_count<Struct, Found..., AnyMember>();
  } else {
    return sizeof...(Found);
  }
}

#define SONDE_MEMBERS(count, ...)  \
  if constexpr (kCount == count) { \
    auto& [__VA_ARGS__] = value;   \
    all(__VA_ARGS__);              \
  }

template <typename Struct, typename Visit>
void for_each_member(Struct& value, Visit visit) {
  constexpr size_t kCount = member_count<std::remove_const_t<Struct>>();
  static_assert(kCount <= 26, "add a line below");
  [[maybe_unused]] const auto all = [&](auto&... members) { (visit(members), ...); };
  SONDE_MEMBERS(1, a)
  SONDE_MEMBERS(2, a, b)
  SONDE_MEMBERS(3, a, b, c)
  SONDE_MEMBERS(4, a, b, c, d)
  SONDE_MEMBERS(5, a, b, c, d, e)
  SONDE_MEMBERS(6, a, b, c, d, e, f)
  SONDE_MEMBERS(7, a, b, c, d, e, f, g)
  SONDE_MEMBERS(8, a, b, c, d, e, f, g, h)
  SONDE_MEMBERS(9, a, b, c, d, e, f, g, h, i)
  SONDE_MEMBERS(10, a, b, c, d, e, f, g, h, i, j)
  SONDE_MEMBERS(11, a, b, c, d, e, f, g, h, i, j, k)
  SONDE_MEMBERS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  SONDE_MEMBERS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  SONDE_MEMBERS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  SONDE_MEMBERS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  SONDE_MEMBERS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  SONDE_MEMBERS(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  SONDE_MEMBERS(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  SONDE_MEMBERS(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  SONDE_MEMBERS(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  SONDE_MEMBERS(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
  SONDE_MEMBERS(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
  SONDE_MEMBERS(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
  SONDE_MEMBERS(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
  SONDE_MEMBERS(25, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y)
  SONDE_MEMBERS(26, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z)
}

#undef SONDE_MEMBERS

}  // namespace sonde::remote
