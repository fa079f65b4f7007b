sonde_component(analyze USES calls symbols callgraph)
# A sum that is kept in memory takes twice as long to come back through a vector register.
target_compile_options(sonde_analyze PUBLIC -fno-tree-slp-vectorize)
