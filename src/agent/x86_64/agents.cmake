sonde_agent(x86_64 FLAGS -fcf-protection=none)
