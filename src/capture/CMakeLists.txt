sonde_component(capture USES abi calls inject kernel trace)
