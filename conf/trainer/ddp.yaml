# Every GPU of the machine.
accelerator: cuda
devices: auto
