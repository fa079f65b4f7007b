sonde_component(patch USES code)
