sonde_component(calls USES trace)
