#include "remote/messages.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "remote/content.h"
#include "remote/mux.h"

namespace sonde::remote {
namespace {

Descriptor stream_of(std::string_view bytes) {
  Pipe pipe;
  write_all(pipe.writer.get(), bytes_of(bytes), "a pipe");
  return std::move(pipe.reader);
}

template <typename Message>
Message sent_to_board(const Message& message) {
  std::string bytes;
  encode(ToBoard(message), bytes);
  return std::get<Message>(read_from_host(stream_of(bytes)).value_or(Diagnose{}));
}

TEST(Messages, CarryEveryKindOfMember) {
  Record order{.slow_rules = {{"step", UINT64_MAX}}, .last = Nanos(-5)};
  order.options.command = {"", std::string("a\0\xff", 3)};
  order.options.layers = {};
  order.options.layers.add(Layer::kSyscall);
  const Record got = sent_to_board(order);
  EXPECT_EQ(got.options.command, order.options.command);
  EXPECT_TRUE(got.options.layers.has(Layer::kSyscall) && !got.options.layers.has(Layer::kUser));
  EXPECT_EQ(got.slow_rules.at(0).limit_ns, UINT64_MAX);
  EXPECT_EQ(got.last, Nanos(-5));

  NewPlan plan;
  plan.module.plan.area = {0, 128, 255};
  plan.module.plan.extents = {{{1, uint64_t{1} << 40}, abi::kNoFunction}};
  const abi::Plan same = sent_to_board(plan).module.plan;
  EXPECT_EQ(same.area, plan.module.plan.area);
  EXPECT_EQ(same.extents.at(0).span.end, uint64_t{1} << 40);
  EXPECT_EQ(same.extents.at(0).function, abi::kNoFunction);
}

TEST(Messages, ThatAreCutOffEndTheStream) {
  std::string bytes;
  encode(Chunks{"some"}, bytes);
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(read_from_board(stream_of(bytes.substr(0, size))));
  }
}

TEST(Messages, CannotClaimMoreThanTheyHold) {
  using namespace std::string_view_literals;
  for (const std::string_view bytes : {"\xff\xff\xff\x7f"sv,            // Too long.
                                       "\1\0\0\0\x7f"sv,                // Of no known kind.
                                       "\5\0\0\0\1\xff\xff\xff\x7f"sv,  // A string past its end.
                                       "\2\0\0\0\1\xff"sv,              // A number past its end.
                                       "\3\0\0\0\1\0\0"sv}) {           // A byte too many.
    EXPECT_THROW(read_from_board(stream_of(bytes)), Error);
  }
}

}  // namespace
}  // namespace sonde::remote
