#include "symbols/names.h"

#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "symbols/name_pattern.h"

namespace sonde::symbols {
namespace {

TEST(ReadableName, DemanglesAndShortens) {
  const std::pair<const char*, const char*> cases[] = {
      {"main", "main"},
      {"f.constprop.0", "f.constprop.0"},
      {"f.llvm.8127361", "f"},
      {"_Z1fi.isra.0", "f(int).isra.0"},
      {"_ZN6shapes5twiceIiEET_RKNS_3BoxIS1_EE", "shapes::twice<int>(shapes::Box<int> const&)"},
      {"_ZNK6shapes3BoxIiE3getEv", "shapes::Box<int>::get() const"},
      {"_ZN5GuardD2Ev", "Guard::~Guard()"},
      {"_Z4callIPFivEEvT_", "call<int (*)()>(int (*)())"},
      {"_Z4nameB5cxx11v", "name()"},
      {"_Z1fRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE", "f(std::string const&)"},
      {"_Z1fRKNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEEE",
       "f(std::string const&)"},
      {"_Z1fSt6vectorIS_IiSaIiEESaIS1_EE", "f(std::vector<std::vector<int>>)"},
      {"_Z1fSt3mapIilSt4lessIiESaISt4pairIKilEEE", "f(std::map<int, long>)"},
      {"_Z1fSt10unique_ptrI1ASt14default_deleteIS0_EE", "f(std::unique_ptr<A>)"},
      {"_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc",
       "std::operator<< <std::char_traits<char>>(std::ostream&, char const*)"},
      // What is not a default tells overloads apart.
      {"_Z1fSt3setIiSt7greaterIiESaIiEE", "f(std::set<int, std::greater<int>>)"},
      {"_Z1fSt6vectorIi4PoolIiEE", "f(std::vector<int, Pool<int>>)"},
      {"_Z1fSt4pairIiSaIiEE", "f(std::pair<int, std::allocator<int>>)"},
      {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"},
      {"_ZN36_$LT$T$u20$as$u20$core..any..Any$GT$7type_id17h0123456789abcdefE",
       "<T as core::any::Any>::type_id"},
      {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
      {"_Znot_a_name", "_Znot_a_name"},
      {"_Reset", "_Reset"},
  };
  for (const auto& [symbol, name] : cases) EXPECT_EQ(readable_name(symbol), name);
  EXPECT_EQ(name_by_address("/lib/libz.so.1", {0x1234}), "libz.so.1+0x1234");
}

// P<P<...>, P<...>>, where the second half of each level refers back to the first.
std::string doubling_type(int levels) {
  std::string type = "1PI";
  for (int level = 1; level < levels; ++level) type += "S_I";
  type += "iiE";
  const std::string_view digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  for (int level = 0; level + 1 < levels; ++level) {
    type += level < 36 ? "S" : "S1";
    type += digits[level % 36];
    type += "_E";
  }
  return type;
}

TEST(ReadableName, LeavesMonstersMangled) {
  ASSERT_EQ(readable_name("_Z1f" + doubling_type(2)), "f(P<P<int, int>, P<int, int>>)");
  std::string templates = "_Z1fIiEv";
  for (int i = 0; i < 400; ++i) templates += "1AIRT_E";
  for (const std::string& symbol :
       {"_Z1f" + doubling_type(60), "_Z1fDp" + doubling_type(60), templates,
        "_Z1f" + std::string(4000, 'P') + "i", "_Z1f" + std::string(1 << 20, 'P') + "i",
        "_RINvC1a1f" + std::string(4000, 'R') + "uE", std::string("_RNvB_1a"),
        std::string("_RNvMINvC1a1fFGzzzzzzzzz_EuEu1g")}) {
    EXPECT_TRUE(readable_name(symbol) == symbol) << symbol.substr(0, 40);
  }
}

struct Match {
  const char* pattern;
  const char* name;
  bool expected;
};

TEST(NamePattern, FindsAFunctionByItsShorterNames) {
  for (const auto& [pattern, name, expected] : std::initializer_list<Match>{
           {"f", "f(int)", true},
           {"f", "f.constprop.0", true},
           {"f", "f(int).part.0.isra.0", true},
           {"f.part.0", "f(int).part.0", true},
           {"f", "(anonymous namespace)::f(int)", true},
           {"_Z1fi", "f(int)", true},
           {"a::B::get", "a::B<int>::get() const", true},
           {"a::B<int>::get()", "a::B<int>::get() const", true},
           {"f(int,char *)", "f(int, char*)", true},
           {"A::operator()", "A::operator()(int) const", true},
           {"A::operator<", "A::operator< <int>(int)", true},
           {"m::drop", "m::drop::<fn() -> u8>", true},
           {"f", "ff", false},
           {"f", "a::f(int)", false},
           {"f", "f(int)::{lambda()#1}::operator()() const", false},
           {"f(long)", "f(int)", false},
           {"f.part.0", "f", false},
           {"B<int>::get", "B<long>::get()", false},
           {"main", "main.run", false},
           {"f*", "foo", false},
       }) {
    EXPECT_EQ(NamePattern(pattern).matches(name), expected) << pattern << " on " << name;
  }
}

TEST(NamePattern, TakesGlobs) {
  for (const auto& [pattern, name, expected] : std::initializer_list<Match>{
           {"jpeg_*", "jpeg_read.isra.0", true},
           {"*_row", "put_row(int)", true},
           {"std::*", "std::vector<int>::size() const", true},
           {"[ab]?", "bx", true},
           {"*.part.*", "f(int).part.0", true},
           {"f(int, *)", "f(int, long)", true},
           {"f(char*)", "f(char*)", true},
           {"*::operator[]", "A::operator[](int)", true},
           {"f(char*)", "f(char, int)", false},
           {"*alloc*", "f(allocator)", false},
       }) {
    EXPECT_EQ(NamePattern(pattern, NamePattern::Syntax::kGlob).matches(name), expected)
        << pattern << " on " << name;
  }
}

TEST(NearName, PrefersAMissingScopeThenATypoThenAPart) {
  const auto nearest = [](const char* wanted) {
    NearName near(wanted);
    for (const char* name : {"parse_header", "parsa", "json::parse(char const*)", "decode_row"}) {
      near.offer(name);
    }
    return near.best();
  };
  EXPECT_EQ(nearest("parse"), "json::parse");
  EXPECT_EQ(nearest("json::parse(int)"), "json::parse(char const*)");
  EXPECT_EQ(nearest("decdoe_row"), "decode_row");
  EXPECT_EQ(nearest("header"), "parse_header");
  EXPECT_EQ(nearest("zebra"), "");
}

}  // namespace
}  // namespace sonde::symbols
