sonde_agent(x86_64 FOLDERS x86 FLAGS -fcf-protection=none)
include(i386/agents.cmake)  # The kernel runs those programs too.
