// The agent's image travels inside the recorder.

        .section .rodata
        .globl  sonde_agent_begin, sonde_agent_end
        .balign 8
sonde_agent_begin:
        .incbin AGENT_IMAGE
sonde_agent_end:

        .section .note.GNU-stack, "", %progbits
