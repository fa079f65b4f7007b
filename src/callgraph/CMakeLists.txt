sonde_component(callgraph USES code symbols)
