sonde_component(capture USES abi inject kernel trace)
