# One product across all GPUs, each with 461 MiB. Two hold their shares whole; a single one takes them in panels.
name: dual-gpu
sizes: [2000, 7000]
backends: [cublas, cuda-auto]
placement: split
memory_limit: 461MiB
streamed: true
