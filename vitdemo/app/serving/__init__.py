"""Running the tabs' work for many visitors: queues, shared runs, stored replies and ZeroGPU."""
