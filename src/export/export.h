// A trace in the formats of other tools.
#pragma once

#include "analyze/scope.h"
#include "export/sink.h"

namespace sonde::exports {

// These list every call, at the times that the clock gave.
void write_perfetto(Sink& out, const analyze::Scope& scope);
void write_chrome(Sink& out, const analyze::Scope& scope);

// These have the sums of each call path.
void write_pprof(Sink& out, const analyze::Scope& scope);
void write_callgrind(Sink& out, const analyze::Scope& scope);
void write_folded(Sink& out, const analyze::Scope& scope);

}  // namespace sonde::exports
