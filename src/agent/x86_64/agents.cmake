sonde_agent(x86_64 FOLDERS x86 UNALIGNED -mpreferred-stack-boundary=3
  FLAGS -fcf-protection=none)
include(i386/agents.cmake)  # The kernel runs those programs too.
