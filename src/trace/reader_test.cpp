#include "trace/reader.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <random>

#include "base/error.h"
#include "trace/chunk.h"
#include "trace/compression.h"
#include "trace/schema.h"
#include "trace/script_test.h"

namespace sonde::trace {
namespace {

std::string error_of(std::string_view bytes) {
  try {
    open_bytes(bytes);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

size_t events_in(const Reader& reader) {
  size_t events = 0;
  Columns columns;
  for (const ThreadEvents& thread : reader.contents().threads) {
    for (const EventChunk& chunk : thread.chunks) {
      reader.load(chunk, Reader::Need::kAll, columns);
      for (EventCursor cursor(columns); !cursor.done(); cursor.next()) ++events;
    }
  }
  return events;
}

std::string three_chunks() { return Script("main{ 1 f{ 2 } | 3 f{ 4 } | 5 f{ 6 } }").finish(); }

std::string with_records(std::string trace, std::string_view records) {
  append_chunk(trace, ChunkKind::kRecords, 0, compress(records, Content::kRepetitive));
  return trace;
}

TEST(Reader, GivesBackTheRecords) {
  Script script("f{ 1 }");
  script.writer.add(Start{.command = {"a", "", "\xff\n"}, .unix_time = -5, .origin = {7}});
  script.writer.add(Clock{.ns_per_tick = 0.25, .resolution_ns = 0});
  script.writer.add(LayerState{Layer::kKernel, false, "why", "how"});
  script.writer.add(
      Site{.id = 1, .layer = Layer::kUser, .from = Location{}, .jumper = FunctionRef{}});
  script.writer.add(Thread{0, 3, 4, "renamed"});
  script.writer.add(ProcessEnd{3, 0});
  script.writer.add(ProcessEnd{4});
  script.writer.add(Loss{Layer::kKernel, 2});
  script.writer.add(Loss{Layer::kKernel, 3});
  const Reader reader = script.open();
  const Contents& contents = reader.contents();

  EXPECT_TRUE(contents.complete());
  EXPECT_EQ(contents.start.command, (std::vector<std::string>{"a", "", "\xff\n"}));
  EXPECT_EQ(contents.start.unix_time, -5);
  EXPECT_EQ(contents.clock.ns_per_tick, 0.25);
  EXPECT_EQ(contents.clock.resolution_ns, 0);
  EXPECT_EQ(contents.layers[3].remedy, "how");
  EXPECT_TRUE(contents.sites[0].function == FunctionRef{});
  EXPECT_EQ(contents.sites[1].layer, Layer::kUser);
  EXPECT_TRUE(contents.sites[1].from && contents.sites[1].jumper && !contents.sites[1].function);
  EXPECT_EQ(contents.threads[0].name, "renamed");
  EXPECT_EQ(contents.process_ends.at(3).wait_status, 0);
  EXPECT_FALSE(contents.process_ends.at(4).wait_status);
  EXPECT_EQ(contents.lost_events[3], 5);
}

TEST(Reader, GivesBackAnyEvents) {
  std::mt19937_64 random(1);
  std::vector<std::pair<SiteId, uint64_t>> written;
  Script script;
  EventBuffer buffer(0, {1000});
  for (int count = 0; count < 20'000; ++count) {
    const auto [site, delta] =
        written.emplace_back(random() % 70'000, random() % 2 ? random() % 300 : random() >> 20);
    buffer.enter(site, buffer.last() + delta);
  }
  script.writer.write(buffer);
  const Reader reader = script.open();
  Columns columns;
  reader.load(reader.contents().threads.at(0).chunks.at(0), Reader::Need::kAll, columns);
  std::vector<std::pair<SiteId, uint64_t>> read;
  for (EventCursor cursor(columns); !cursor.done();) {
    const Event event = cursor.next();
    read.emplace_back(event.site, event.delta);
  }
  EXPECT_TRUE(read == written);
}

TEST(Reader, TakesAHugeTableOfFunctions) {
  Script script;
  for (uint64_t index = 0; index < 200'000; ++index) {
    script.module.functions.push_back(
        {.symbol = std::string(200, 'x') + std::to_string(index), .address = {index * 48}});
  }
  const Reader reader = script.open();
  EXPECT_TRUE(reader.contents().complete());
  EXPECT_EQ(reader.contents().function({0, 199'999}).symbol, script.module.functions.back().symbol);
}

TEST(Reader, SavesWhatComesBeforeAnyCut) {
  const std::string bytes = three_chunks();
  size_t saved = 0;
  for (size_t size = sizeof(FileHeader); size < bytes.size(); ++size) {
    const Reader reader = open_bytes(bytes.substr(0, size));
    EXPECT_FALSE(reader.contents().complete());
    EXPECT_FALSE(reader.contents().damaged());
    EXPECT_GE(events_in(reader), std::exchange(saved, events_in(reader)));
  }
  EXPECT_EQ(saved, 8);
}

TEST(Reader, NoticesAnyDamagedByteAndLosesOneChunkAtMost) {
  const std::string bytes = three_chunks();
  for (size_t at = sizeof(FileHeader); at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] ^= 0x10;
    const Reader reader = open_bytes(damaged);
    EXPECT_TRUE(reader.contents().damaged()) << at;
    EXPECT_GE(events_in(reader), 5) << at;
  }
}

TEST(Reader, SaysWhatAFileIsInstead) {
  std::string newer = three_chunks();
  ++newer[offsetof(FileHeader, major)];
  EXPECT_NE(error_of("").find("is empty"), std::string::npos);
  EXPECT_NE(error_of("\177ELF").find("not a sonde trace"), std::string::npos);
  EXPECT_NE(error_of(newer.substr(0, 5)).find("cut off"), std::string::npos);
  EXPECT_NE(error_of(newer).find("Use a newer sonde"), std::string::npos);
}

TEST(Reader, SkipsAdditionsUnlessTheyMustBeUnderstood) {
  std::string note;
  protozero::pbf_writer(note).add_string(99, "a later field");
  protozero::pbf_writer(note).add_string(2, "what");
  std::string records;
  protozero::pbf_writer(records).add_string(99, "a later record");
  protozero::pbf_writer(records).add_message(kNoteRecord, note);
  std::string bytes = with_records(three_chunks(), records);
  ++bytes[offsetof(FileHeader, minor)];
  append_chunk(bytes, ChunkKind{99}, 0, "a later chunk");
  EXPECT_TRUE(open_bytes(bytes).contents().complete());
  EXPECT_EQ(open_bytes(bytes).contents().notes.at(0).what, "what");

  append_chunk(bytes, ChunkKind{99}, ChunkHeader::kMustUnderstand, "");
  EXPECT_NE(error_of(bytes).find("Use a newer sonde"), std::string::npos);
}

TEST(Reader, DoesNotAllocateWhatARecordClaims) {
  Script script("f{ 1 }");
  script.writer.add(Site{.id = UINT32_MAX});
  const Reader reader = script.open();
  EXPECT_TRUE(reader.contents().damaged());
  EXPECT_EQ(reader.contents().sites.size(), 1);
}

TEST(Reader, ReadsAPipe) {
  const std::string bytes = three_chunks();
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  write_all(Descriptor(ends[1]).get(),
            {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}, "pipe");
  EXPECT_EQ(events_in(Reader(Descriptor(ends[0]), "pipe")), 8);
  EXPECT_THROW(Reader(open_to_read("/dev/zero"), "zeros"), Error);
}

// Stored traces must open for ever. If this fails, the format has changed: do not update it.
TEST(Reader, OpensVersionOne) {
  constexpr std::string_view kHex =
      "89736f6e64650d0a0100000000000000f563686b01000100b878bb7c598ce49c55000000613acce128b52ffd20"
      "5565020014040a070a052e2f61707012120900f03f1100f03f1a0210011a040801020310014a0d100118012202"
      "74312a036170703a04120018033a0b080118022205777269746504040240a42040802ff563686b02000100a687"
      "91a1ac983f4952000000250d83090800180020f2072805321328b52ffd200a510000200021000600000000003a"
      "0e28b52ffd2005290000000a00ff00420b28b52ffd2002110000e8074a1328b52ffd200a5100000908061a036f"
      "757420061000f563686b0100010058a92ead71a3c8e22e0000002304851e28b52ffd20252901002a10120c2f6e"
      "6f77686572652f6170703001320d1a0b0a046d61696e188020201062021000";
  std::string bytes;
  for (size_t at = 0; at < kHex.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(std::string(kHex.substr(at, 2)), nullptr, 16));
  }
  const Reader reader = open_bytes(bytes);
  EXPECT_TRUE(reader.contents().complete());
  EXPECT_EQ(reader.contents().function({0, 0}).symbol, "main");
  EXPECT_EQ(reader.contents().sites.at(1).name, "write");
  EXPECT_EQ(reader.contents().threads.at(0).last().value, 1010);
  EXPECT_EQ(events_in(reader), 5);
}

}  // namespace
}  // namespace sonde::trace
