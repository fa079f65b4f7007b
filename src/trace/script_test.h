// For tests: a trace written out in words.
//
//   main{ 10 lib:fwrite{ sys:write{ 5 =4096 } } kernel:page_alloc! }
//
//   NAME{ }    a call; lib: sys: kernel: and tracer: give its layer, and a.c/NAME makes it static
//   NAME!      an event without a duration
//   NAME^F{    a tail call from F            NAME@F{   an event at an instruction of F
//   10         ten ticks pass, each 1 ns     =N =N,FILE,BYTES   the details of a system call
//   }unwind }untimed }suspend                ~NAME{ ~NAME+7{    resumes a call, which ran 7 ticks
//   |          ends a chunk                  #TID #PID.TID      goes on in a thread, at first at 0
//   ?NAME{ ?}  the clock was not read
#pragma once

#include <sys/mman.h>

#include <map>
#include <protozero/pbf_writer.hpp>

#include "base/text.h"
#include "trace/reader.h"
#include "trace/writer.h"

namespace sonde::trace {

inline Reader open_bytes(std::string_view bytes) {
  Descriptor file(memfd_create("trace", MFD_CLOEXEC));
  write_all(file.get(), {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}, "trace");
  return {std::move(file), "trace"};
}

class Script {
 public:
  explicit Script(std::string_view words = "") {
    writer.add(Start{.command = {"./app"}});
    writer.add(Clock{});
    for (const Layer layer : kLayers) writer.add(LayerState{layer, true});
    use_thread(1, 1);
    add(words);
  }

  Script& add(std::string_view words) {
    for (const std::string_view line : split(words, '\n')) {
      for (const std::string_view word : split(line, ' ')) {
        if (!word.empty()) add_word(std::string(word));
      }
    }
    return *this;
  }

  const std::string& finish(End end = {.wait_status = 0}) {
    for (auto& [tid, thread] : threads_) {
      if (thread.now > thread.events.last()) thread.events.put(Op::kMark, thread.now);
      writer.write(thread.events);
    }
    writer.add(module);
    writer.finish(end);
    return bytes;
  }

  Reader open() { return open_bytes(finish()); }

  std::string bytes;
  Writer writer{[this](Bytes more) { bytes.append(more.begin(), more.end()); }};
  Module module{.path = "/nowhere/app", .is_program = true};
  SiteId next_site = 0;

 private:
  struct Timeline {
    EventBuffer events;
    Ticks now;
  };

  static std::string take_after(std::string& word, char mark) {
    const size_t at = word.find(mark);
    if (at == std::string::npos) return "";
    std::string rest = word.substr(at + 1);
    word.erase(at);
    return rest;
  }

  static bool take_prefix(std::string& word, std::string_view prefix) {
    if (!word.starts_with(prefix)) return false;
    word.erase(0, prefix.size());
    return true;
  }

  void use_thread(uint32_t pid, uint32_t tid) {
    const auto id = static_cast<ThreadId>(threads_.size());
    const auto [found, is_new] = threads_.try_emplace(tid, Timeline{{id, {}}, {}});
    if (is_new) writer.add(Thread{id, pid, tid, "t" + std::to_string(tid), "app"});
    thread_ = &found->second;
  }

  FunctionRef function(std::string name) {
    const auto index = static_cast<uint32_t>(module.functions.size());
    const auto [found, is_new] = functions_.try_emplace(name, index);
    if (is_new) {
      const bool imported = take_prefix(name, "lib:");
      const std::string symbol = take_after(name, '/');
      module.functions.push_back({.symbol = symbol.empty() ? name : symbol,
                                  .file = symbol.empty() ? "" : name,
                                  .address = {0x1000 + uint64_t{16} * index},
                                  .size = 16,
                                  .imported = imported});
    }
    return {0, found->second};
  }

  SiteId site(std::string name, bool instant) {
    const auto [found, is_new] = sites_.try_emplace(name, next_site);
    if (!is_new) return found->second;
    Site site{.id = next_site++, .instant = instant};
    if (const std::string jumper = take_after(name, '^'); !jumper.empty()) {
      site.jumper = function(jumper);
    }
    if (const std::string host = take_after(name, '@'); !host.empty()) {
      const uint32_t index = function(host).index;
      site.from = {0, module.functions[index].address + 3};
    }
    if (take_prefix(name, "sys:")) {
      site.layer = Layer::kSyscall;
    } else if (take_prefix(name, "tracer:")) {
      site.layer = Layer::kTracer;
    } else if (!take_prefix(name, "kernel:")) {
      site.function = function(std::exchange(name, ""));
    }
    site.name = name;
    writer.add(site);
    return site.id;
  }

  void add_detail(const std::string& word) {
    const std::vector<std::string_view> parts = split(word, ',');
    std::string message;
    protozero::pbf_writer detail(message);
    detail.add_sint64(static_cast<uint32_t>(DetailField::kResult), std::stoll(word));
    if (parts.size() == 3) {
      detail.add_string(static_cast<uint32_t>(DetailField::kFile), std::string(parts[1]));
      detail.add_sint64(static_cast<uint32_t>(DetailField::kBytes),
                        std::stoll(std::string(parts[2])));
    }
    thread_->events.detail(message);
  }

  void add_word(std::string word) {
    static const std::map<std::string, Op> kExits = {{"}", Op::kExit},
                                                     {"}unwind", Op::kUnwind},
                                                     {"}untimed", Op::kExitUntimed},
                                                     {"}suspend", Op::kSuspend}};
    auto& [events, now] = *thread_;
    const Ticks time = take_prefix(word, "?") ? kNoTime : now;
    if (kExits.contains(word)) {
      events.put(kExits.at(word), time);
    } else if (word == "|") {
      writer.write(events);
    } else if (take_prefix(word, "#")) {
      const std::string tid = take_after(word, '.');
      use_thread(tid.empty() ? 1 : std::stoul(word), std::stoul(tid.empty() ? word : tid));
    } else if (take_prefix(word, "=")) {
      add_detail(word);
    } else if (take_prefix(word, "~")) {
      word.pop_back();
      const std::string run = take_after(word, '+');
      events.resume(site(word, false), run.empty() ? std::nullopt : std::optional(std::stoull(run)),
                    now);
    } else if (word.ends_with('{') || word.ends_with('!')) {
      const bool instant = word.ends_with('!');
      word.pop_back();
      events.enter(site(word, instant), time);
      if (instant) events.put(Op::kExit, now);
    } else {
      now = now + std::stoull(word);
    }
  }

  std::map<uint32_t, Timeline> threads_;
  Timeline* thread_ = nullptr;
  std::map<std::string, uint32_t> functions_;
  std::map<std::string, SiteId> sites_;
};

inline std::string repeated(std::string_view words, size_t times) {
  std::string all;
  for (size_t time = 0; time < times; ++time) all.append(words).append(" ");
  return all;
}

}  // namespace sonde::trace
