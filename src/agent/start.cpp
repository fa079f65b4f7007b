#include "agent/start.h"

#include "agent/calibration.h"
#include "agent/regions.h"
#include "agent/requests.h"
#include "agent/sampling.h"
#include "agent/sites.h"
#include "agent/system.h"
#include "agent/threads.h"

sonde::abi::Ledger sonde_ledger;

namespace sonde::agent {

// Until it asks, nothing is patched, so on any failure the program simply runs untraced.
bool start_recording(uintptr_t segment, uint32_t cookie) {
  const abi::ImageHead& head = sonde_image;
  const uintptr_t image = address_of(&head);
  make_resident(image, head.size);
  if (sonde_ledger.regions == 0) {
    sonde_ledger.regions = address_of(&first_regions);
    sonde_ledger.stub_size = kStubSize;
    start_sites();
    add_region({image, image + head.code_size, image + head.unwind_index,
                abi::kTracerCode | abi::kRedirectable});
  }
  sonde_ledger.is_connected = 1;
  const uintptr_t box = connect(segment, cookie);
  Thread* thread = box != 0 ? add_first_thread() : nullptr;
  if (thread == nullptr) return false;
  sample_size = load(mailbox->sample_size);
  Pause pause(thread);
  if (!pause.ask(abi::Ask::kStart, image, box)) return false;
  report_probe_cost(*thread);
  return true;
}

}  // namespace sonde::agent

// Runs before the program's first instruction.
extern "C" void sonde_start(uintptr_t segment, uint32_t cookie) {
  using namespace sonde::agent;
  const uintptr_t data = address_of(&sonde_image) + sonde_image.code_size;
  if (cover_with_data(data, sonde_image.size - sonde_image.code_size) && lend_thread_pointer()) {
    start_recording(segment, cookie);
  }
}
