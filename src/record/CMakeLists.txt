sonde_component(record USES capture patch symbols)
