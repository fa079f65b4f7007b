// What follows from a program's plan, whether sonde starts it or attaches to it.
#pragma once

#include <optional>
#include <string>

#include "abi/plan.h"
#include "capture/catalog.h"

namespace sonde::capture {

// Why something cannot be had.
struct Refusal {
  std::string reason;
  std::string remedy;
};

// These two are for a program with no loader. It may be one, or have the C library's dlopen(). Or
// it is an emulator, whose guest's code must stay as it is.
bool loads_libraries_itself(const abi::Plan& program, const std::string& path);
// It has an unwinder, and no hook can show the tracer's code to that.
bool hides_its_unwinder(const abi::Plan& program, const std::string& path);

std::optional<Refusal> why_not_to_redirect(const abi::Plan& program);
void note_untimed(Catalog& catalog, LayerSet layers, const std::string& path, const Refusal& why);

// Stubs made in advance spare a wait later. `is_first`: not one that the program has started.
uint32_t first_sites_for(const abi::Plan& program, bool is_first);

}  // namespace sonde::capture
