// Puts the page together. Nothing from the trace is ever markup: bulk data is in base64, and JSON
// has no `<`. The page's modules reach each other through an import map, and so need no bundler.
#include <algorithm>
#include <future>

#include "view/functions.h"
#include "view/summary.h"
#include "view/trees.h"

namespace sonde::view {
namespace {

struct Asset {
  std::string_view name;
  std::string_view text;
};

constexpr Asset kAssets[] = {
#include "page_assets.inc"
};

constexpr size_t kMostBytes = 19'500'000;
constexpr size_t kLeastTimelineBytes = 2'000'000;

std::string_view asset(std::string_view name) {
  return std::ranges::find(kAssets, name, &Asset::name)->text;
}

void add_base64(std::string& out, std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const auto byte = [&](size_t at) -> uint32_t {
    return at < bytes.size() ? static_cast<uint8_t>(bytes[at]) : 0;
  };
  size_t to = out.size();
  out.resize(to + (bytes.size() + 2) / 3 * 4);
  char* const digits = out.data();
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const uint32_t group = byte(at) << 16 | byte(at + 1) << 8 | byte(at + 2);
    for (const unsigned shift : {18, 12, 6, 0}) digits[to++] = kDigits[group >> shift & 63];
  }
  std::fill_n(out.rbegin(), (3 - bytes.size() % 3) % 3, '=');
}

void add_code(std::string& html) {
  for (const Asset& each : kAssets) {
    if (each.name.ends_with(".css")) html += fmt::format("<style>\n{}</style>\n", each.text);
  }
  html += R"(<script type="importmap">{"imports": {)";
  for (std::string_view separator = "\n"; const Asset& each : kAssets) {
    if (!each.name.ends_with(".js")) continue;
    html += fmt::format(R"({}"page/{}": "data:text/javascript;base64,)",
                        std::exchange(separator, ",\n"), each.name);
    add_base64(html, each.text);
    html += '"';
  }
  html += "}}</script>\n<script type=\"module\">import \"page/main.js\";</script>\n";
}

void add_json(std::string& html, std::string_view id, std::string_view json) {
  html += fmt::format(R"(<script type="application/json" id="data-{}">)", id);
  for (const char c : json) c == '<' ? html += "\\u003c" : html += c;
  html += "</script>\n";
}

void add_packed(std::string& html, std::string_view id, const Packer& packed) {
  html += fmt::format(R"(<script type="application/octet-stream" id="data-{}">)", id);
  add_base64(html, packed.bytes());
  html += "</script>\n";
}

Packer pack_threads(const analyze::Scope& scope) {
  Packer out;
  out.list(scope.threads(), [&](const trace::ThreadEvents* thread) {
    out.numbers(thread->pid, thread->tid, scope.model().to_ns(thread->start()),
                scope.model().to_ns(thread->last()));
    out.text(thread->name);
  });
  return out;
}

}  // namespace

Page make_page(const Request& request) {
  const Findings findings(request);
  const bool is_asked_for =
      (request.filter.from || request.filter.to) && findings.sketch.is_whole();
  const auto timeline_within = [&](size_t bytes) {
    return pack_timeline(findings.sketch, findings.close_ups, is_asked_for ? SIZE_MAX : bytes);
  };
  // It nearly always fits, so it need not wait to hear how much room the rest leaves.
  auto first_try = std::async(std::launch::async, timeline_within, kMostBytes / 4 * 3);

  const std::string_view frame = asset("index.html");
  const size_t end_of_head = frame.find("</head>");
  std::string html(frame.substr(0, end_of_head));
  add_code(html);
  add_json(html, "summary", summary_of(request, findings));
  add_packed(html, "threads", pack_threads(findings.scope));
  add_packed(html, "functions", pack_functions(findings));
  add_packed(html, "trees", findings.trees);
  if (request.older != nullptr) {
    const analyze::Diff diff =
        analyze::compare({request.older, &request.model}, request.filter, true);
    add_packed(html, "diff", pack_diff(diff, findings.scope.filter().layers));
  }

  const size_t room =
      std::max((kMostBytes - std::min(kMostBytes, html.size())) / 4 * 3, kLeastTimelineBytes);
  PackedTimeline timeline = first_try.get();
  if (timeline.packed.bytes().size() > room && !is_asked_for) timeline = timeline_within(room);
  add_packed(html, "timeline", timeline.packed);
  html += frame.substr(end_of_head);
  return {std::move(html), timeline.whole};
}

}  // namespace sonde::view
