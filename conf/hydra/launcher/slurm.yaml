# One Slurm job for each run of a sweep, with its GPUs. Set hydra.launcher.partition and .account for your cluster.
defaults:
  - submitit_slurm

tasks_per_node: 1  # The run spawns a rank for each GPU.
gpus_per_node: ${trainer.devices}
cpus_per_task: 16
mem_gb: 64
timeout_min: 1440
max_num_timeout: 30  # At the time limit, or when it is preempted, the job is queued again and carries on.
