#include "agent/calibration.h"
#include "agent/regions.h"
#include "agent/requests.h"
#include "agent/sites.h"
#include "agent/system.h"
#include "agent/threads.h"

// Runs before the program's first instruction. Until it asks, nothing is patched, so on any failure
// the program simply runs untraced.
extern "C" void sonde_start(uintptr_t segment, uint32_t cookie) {
  using namespace sonde;
  using namespace sonde::agent;
  const abi::ImageHead& head = sonde_image;
  const uintptr_t image = address_of(&head);
  if (!cover_with_data(image + head.code_size, head.size - head.code_size)) return;
  const uintptr_t mailbox = connect(segment, cookie);
  if (mailbox == 0 || !lend_thread_pointer()) return;
  make_resident(image, head.size);
  start_sites();
  add_region({image, image + head.code_size, image + head.unwind_index,
              abi::kTracerCode | abi::kRedirectable});
  Thread* thread = add_first_thread();
  Pause pause(thread);
  if (pause.ask(abi::Ask::kStart, image, mailbox)) report_probe_cost(*thread);
}
