sonde_component(report USES analyze)
