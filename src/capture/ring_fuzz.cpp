// A traced program can write anything into its ring. Whatever it is, the stream must stay nested.
#include <cstdlib>
#include <cstring>

#include "capture/ring_rig_test.h"
#include "trace/script_test.h"

namespace sonde::capture {
namespace {

constexpr uint32_t kSites = 32;

void check_nested(const trace::Reader& reader) {
  trace::Columns columns;
  size_t depth = 0;
  for (const trace::EventChunk& chunk : reader.contents().threads.at(0).chunks) {
    reader.load(chunk, trace::Reader::Need::kAll, columns);
    for (trace::EventCursor cursor(columns); !cursor.done();) {
      const trace::Event event = cursor.next();
      if (event.op == trace::Op::kEnterWide || event.op == trace::Op::kResume) {
        if (event.site >= reader.contents().sites.size()) abort();
        ++depth;
      } else if (event.op != trace::Op::kMark && event.op != trace::Op::kDetail && depth-- == 0) {
        abort();
      }
    }
  }
}

// Most steps are plausible entries and exits, which random bytes would seldom be.
void feed(RingRig& rig, Bytes input) {
  for (uint32_t site = 0; site < kSites; ++site) {
    rig.define(site, site % 5,
               site % 3 == 0 ? 0x900000 : RingRig::kCode + site % 7 * RingRig::kSize + 1,
               site < 16 ? site : 0);
  }
  while (input.size() >= 3 && rig.has_ring()) {
    const uint8_t what = input[0];
    const uint64_t sp = uint64_t{input[1]} << (3 + input[2] % 32);
    input = input.subspan(3);
    if (what < 4 * kSites) {
      rig.append(
          abi::make_claim(what % 2 == 0 ? abi::Kind::kEnter : abi::Kind::kExit, what / 4, 0 - sp));
    } else if (what % 2 == 0) {
      rig.advance();
    } else if (abi::Record record{}; input.size() >= sizeof record) {
      std::memcpy(&record, input.data(), sizeof record);
      input = input.subspan(sizeof record);
      rig.write(record);
    }
  }
}

}  // namespace
}  // namespace sonde::capture

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sonde;
  std::string bytes;
  capture::RingRig rig([&](Bytes chunk) { bytes.append(chunk.begin(), chunk.end()); });
  capture::feed(rig, {data, size});
  rig.finish();
  capture::check_nested(trace::open_bytes(bytes));
  return 0;
}
