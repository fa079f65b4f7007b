sonde_component(analyze USES calls symbols callgraph)
