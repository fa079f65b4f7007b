#include "view/timeline.h"

#include <algorithm>

#include "report/event_text.h"

namespace sonde::view {
namespace {

class TimelinePacker {
 public:
  // Without a grid, it packs every call.
  TimelinePacker(const Sketch& sketch, std::optional<Grid> grid, std::span<const CloseUp> close_ups)
      : sketch_(sketch), model_(sketch.scope().model()), grid_(grid) {
    for (const CloseUp& close_up : close_ups) {
      times_.add(close_up.time);
      for (const auto& [lane, list] : close_up.lanes) extras_.emplace(lane, &list);
    }
  }

  Packer pack() {
    const calls::Threads& threads = sketch_.scope().threads();
    Packer out;
    out.numbers(grid_ ? std::max<uint64_t>(model_.to_ns(uint64_t{1} << grid_->shift), 1) : 0,
                sketch_.has_deeper_calls() ? kMostDepth : 0);
    out.list(times_.begins_by_end(), [&](const auto& time) {
      out.numbers(model_.to_ns(time.second), model_.to_ns(time.first));
    });
    for (size_t lane = 0; lane < threads.size(); ++lane) {
      std::vector<Row> rows = rows_of(lane);
      out.list(rows, [&](const Row& row) { pack_row(row, out); });
    }
    out.part(texts_.packed());
    return out;
  }

 private:
  struct Item {
    const Span* span;
    const SpanList* list;
  };
  using Row = std::vector<Item>;

  [[nodiscard]] std::vector<Row> rows_of(size_t lane) const {
    std::vector<Row> rows;
    const auto add = [&](const Span& span, const SpanList& list) {
      if (span.depth >= rows.size()) rows.resize(span.depth + 1);
      rows[span.depth].push_back({&span, &list});
    };
    const SpanList& sketched = sketch_.lanes()[lane];
    for (const Span& span : sketched.spans) {
      if (!grid_ || grid_->holds(span.time) || times_.touch(span.time)) add(span, sketched);
    }
    const auto [first, last] = extras_.equal_range(lane);
    for (auto extra = first; extra != last; ++extra) {
      for (const Span& span : extra->second->spans) add(span, *extra->second);
    }
    const auto is_earlier = [](const Item& a, const Item& b) {
      return std::tie(a.span->time.begin, a.span->time.end) <
             std::tie(b.span->time.begin, b.span->time.end);
    };
    for (Row& row : rows) {
      if (first != last) std::stable_sort(row.begin(), row.end(), is_earlier);
    }
    return rows;
  }

  void pack_row(const Row& row, Packer& out) {
    uint64_t reached = 0;
    out.list(row, [&](const Item& item) {
      const Span& span = *item.span;
      const uint64_t start = std::max(model_.to_ns(span.time.begin), reached);
      const uint64_t length = std::max(model_.to_ns(span.time.end), start) - start;
      const bool is_odd =
          span.detail != 0 || span.ending != calls::Ending::kReturned || !span.counted;
      out.numbers(start - reached, length, length - std::min(length, model_.to_ns(span.ticks)),
                  span.callee * 2 + (is_odd ? 1 : 0));
      reached = start + length;
      if (is_odd)
        pack_oddities(span, span.detail == 0 ? "" : item.list->details[span.detail - 1], out);
    });
  }

  void pack_oddities(const Span& span, const std::string& message, Packer& out) {
    const trace::Detail detail = trace::parse_detail(message);
    const std::string text = report::describe_event(model_, {.callee = span.callee,
                                                             .resumed = !span.counted,
                                                             .ending = span.ending,
                                                             .detail = message});
    // The page has the name already.
    out.numbers(texts_.number_of(text.substr(model_.callee(span.callee).label().size())),
                span.ending == calls::Ending::kUntimed,
                std::max<int64_t>(detail.other_tid.value_or(0), 0),
                std::max<int64_t>(detail.wake_delay_ns.value_or(0), 0));
  }

  const Sketch& sketch_;
  const analyze::Model& model_;
  std::optional<Grid> grid_;
  Times times_;
  std::multimap<size_t, const SpanList*> extras_;  // By lane.
  Texts texts_;
};

}  // namespace

PackedTimeline pack_timeline(const Sketch& sketch, std::span<const CloseUp> close_ups,
                             size_t most_bytes) {
  if (sketch.is_whole()) {
    Packer packed = TimelinePacker(sketch, std::nullopt, {}).pack();
    if (packed.bytes().size() <= most_bytes) return {std::move(packed), true};
  }
  for (Grid grid = sketch.grid();; ++grid.shift) {
    Packer packed = TimelinePacker(sketch, grid, close_ups).pack();
    if (packed.bytes().size() <= most_bytes || grid.shift == 63) return {std::move(packed)};
    close_ups = close_ups.first(close_ups.size() / 2);
  }
}

}  // namespace sonde::view
