sonde_component(record USES capture patch remote symbols)
