# What the C++ code may not touch, the probes need not save.
foreach(register 9 10 11 12 13 14 15 18)
  list(APPEND fixed -ffixed-x${register})
endforeach()
sonde_agent(arm64 FLAGS ${fixed} -mno-outline-atomics -mbranch-protection=none)
