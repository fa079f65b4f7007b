sonde_component(base)
