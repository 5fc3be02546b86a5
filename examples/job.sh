#!/bin/bash
#SBATCH --ntasks=2
#SBATCH --time=10
# Profiles every rank of a program, then joins the profiles: sbatch job.sh ./app ARGS...

# A directory for each job keeps the ranks of earlier ones out of the merge.
ranks=rprof-$SLURM_JOB_ID
mkdir -p "$ranks"
srun rprof run -o "$ranks/%r.json" -- "$@"
status=$?

# The ranks of a job that failed have profiles too.
rprof merge "$ranks"/*.json -o "$ranks.json" || exit
exit "$status"
