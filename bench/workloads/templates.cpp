// Template-heavy C++: writes orders as JSON, parses them with combinators into a tree of variants,
// checks them with std::regex, and groups and ranks them in the standard containers.
// c++ -O2 -std=c++20 templates.cpp
// An argument scales the run: 0.1 shrinks the job, and 10 repeats it in the same memory.
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <regex>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

// A parser takes the rest of the input, and advances it only if it gives a result.
using Input = std::string_view;
template <class Parser>
using Result = typename std::invoke_result_t<Parser, Input&>::value_type;

auto symbol(char wanted) {
  return [=](Input& input) -> std::optional<char> {
    if (!input.starts_with(wanted)) return std::nullopt;
    input.remove_prefix(1);
    return wanted;
  };
}

template <class Test>
auto run_of(Test test) {
  return [=](Input& input) -> std::optional<std::string> {
    std::string text(input.begin(), std::find_if_not(input.begin(), input.end(), test));
    if (text.empty()) return std::nullopt;
    input.remove_prefix(text.size());
    return text;
  };
}

template <class Make, class... Parsers>
auto sequence(Make make, Parsers... parsers) {
  return [=](Input& input) -> std::optional<std::invoke_result_t<Make, Result<Parsers>...>> {
    Input rest = input;
    std::tuple<std::optional<Result<Parsers>>...> parts;
    if (!std::apply([&](auto&... part) { return ((part = parsers(rest)) && ...); }, parts)) {
      return std::nullopt;
    }
    input = rest;
    return std::apply([&](auto&... part) { return make(std::move(*part)...); }, parts);
  };
}

template <class Type, class... Parsers>
auto one_of(Parsers... parsers) {
  return [=](Input& input) {
    std::optional<Type> result;
    auto attempt = [&](const auto& parser) {
      if (auto found = parser(input)) result = Type{std::move(*found)};
      return result.has_value();
    };
    (attempt(parsers) || ...);
    return result;
  };
}

template <class Container, class Parser>
auto list_of(char open, Parser item, char close) {
  auto items = [=](Input& input) -> std::optional<Container> {
    Container all;
    while (auto next = item(input)) {
      all.insert(all.end(), std::move(*next));
      if (!symbol(',')(input)) break;
    }
    return all;
  };
  return sequence([](char, Container all, char) { return all; }, symbol(open), items,
                  symbol(close));
}

struct Json;
using Array = std::vector<Json>;
using Object = std::map<std::string, Json, std::less<>>;

struct Json {
  std::variant<long, std::string, Array, Object> value;

  template <class Type>
  const Type& get(std::string_view key) const {
    return std::get<Type>(std::get<Object>(value).find(key)->second.value);
  }
};

std::optional<Json> parse(Input& input) {
  static const auto number = sequence([](const std::string& text) { return std::stol(text); },
                                      run_of([](char c) { return c >= '0' && c <= '9'; }));
  static const auto text = sequence([](char, std::string all, char) { return all; }, symbol('"'),
                                    run_of([](char c) { return c != '"'; }), symbol('"'));
  static const auto member = sequence(
      [](std::string key, char, Json value) { return std::pair(std::move(key), std::move(value)); },
      text, symbol(':'), parse);
  static const auto any = one_of<Json>(number, text, list_of<Array>('[', parse, ']'),
                                       list_of<Object>('{', member, '}'));
  return any(input);
}

std::string write_order(std::minstd_rand& random) {
  std::ostringstream out;
  out << R"({"customer":"user)" << random() % 3000 << (random() % 50 ? "@" : " at ") << "shop"
      << random() % 7 << R"(.example","items":[)";
  for (auto left = 1 + random() % 5; left > 0; left--) {
    out << R"({"article":"A-)" << random() % 800 << R"(","count":)" << 1 + random() % 9
        << R"(,"cents":)" << random() % 20000 << (left > 1 ? "}," : "}");
  }
  out << "]}";
  return out.str();
}

template <class Map>
auto ranked(const Map& totals) {
  std::vector<std::pair<typename Map::key_type, long>> rows(totals.begin(), totals.end());
  std::sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  return rows;
}

void settle(long orders) {
  const std::regex address(R"(([a-z]+\d*)@(\w+)\.example)");
  std::minstd_rand random;
  std::unordered_map<std::string, long> by_customer;
  std::map<std::string, long> by_shop;
  std::set<std::pair<std::string, std::string>> stocked;
  for (; orders > 0; orders--) {
    const std::string line = write_order(random);
    Input input = line;
    const Json order = parse(input).value();
    std::smatch parts;
    if (!std::regex_match(order.get<std::string>("customer"), parts, address)) continue;
    const Array& items = order.get<Array>("items");
    const long cents = std::transform_reduce(
        items.begin(), items.end(), 0L, std::plus(),
        [](const Json& item) { return item.get<long>("count") * item.get<long>("cents"); });
    by_customer[parts[1]] += cents;
    by_shop[parts[2]] += cents;
    for (const Json& item : items) stocked.emplace(parts[2], item.get<std::string>("article"));
  }
  for (const auto& rows : {ranked(by_customer), ranked(by_shop)}) {
    if (!rows.empty()) std::cout << rows[0].first << ' ' << rows[0].second << ' ';
  }
  std::cout << stocked.size() << '\n';
}

int main(int argc, char** argv) {
  constexpr long kFullSize = 20000;
  for (long left = kFullSize * (argc > 1 ? atof(argv[1]) : 1); left > 0; left -= kFullSize) {
    settle(std::min(left, kFullSize));
  }
}
