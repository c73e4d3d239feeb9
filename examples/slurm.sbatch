#!/bin/bash
# One sweep as a Slurm job, on one node or several. The same line starts the sweep and continues it:
#
#   raybias download --preset gpu                                  # once, where there is a network
#   sbatch --gpus-per-node=1 examples/slurm.sbatch --out runs/gpu --preset gpu
#
# Options before this file's name replace those below, as in --nodes=2 --time=12:00:00 --partition=NAME.
# All that follows its name goes to `raybias sweep`. Every node must see --out. See docs/guides/slurm.md.
#
#SBATCH --job-name=raybias
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=4:00:00
# So many seconds before the time limit, the trials save and the job requeues itself. Large models need longer.
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

# Load any modules here. The job has the environment that you submitted it from, or else that of `make install`.
PATH="$PATH:$PWD/.venv/bin"

# With exec, the warning reaches raybias and not this shell. Until raybias listens for it, it is ignored.
trap '' USR1
exec raybias sweep --slurm "$@"
