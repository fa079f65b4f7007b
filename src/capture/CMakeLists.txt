sonde_component(capture USES abi calls inject kernel trace)
# A wide load of two counters that were just stored one by one stalls the CPU.
set_source_files_properties(nesting_plain.cpp statistics.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
