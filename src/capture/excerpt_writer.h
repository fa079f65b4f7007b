// Writes excerpts as the stretches of a reduced trace.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "calls/call.h"
#include "capture/history.h"
#include "trace/writer.h"

namespace sonde::capture {

using Lives = std::map<trace::ThreadId, std::shared_ptr<const Life>>;

// The excerpts may overlap. Every thread in them or in `lives` gets its record, an event at its
// start, and its stack at its end, which is `now` if it has not ended.
void write_excerpts(std::vector<const Excerpt*> excerpts, Lives lives, Ticks now,
                    const calls::SiteRoles& roles, trace::Writer& writer);

}  // namespace sonde::capture
