# Two 100000 x 100000 matrices in f32: 120 GB with C, more than the card or the host need have.
# 8192 fits, and gives the rate to hold it against. See docs/memory.md.
name: huge
sizes: [8192, 100000]
backends: cuda-auto
streamed: true
timeout: 1min # for each panel
