# A cluster of your own Linux machines. From the repository's root: `ray up examples/own-machines.yaml`.
# Each needs SSH by key, rsync, curl, and Python 3.11 or later with venv, in one version on all.
# `ray up` adds a line to their ~/.bashrc, and stops any other Ray that this user runs on them.

# ---- Fill in these. ----
provider:
  type: local
  head_ip: FILL-IN-HEAD
  worker_ips: [FILL-IN-WORKER]
auth:
  ssh_user: FILL-IN-USER
  ssh_private_key: FILL-IN-KEY # such as ~/.ssh/raybias. Ray copies it to the head, so make one for this alone.
initialization_commands:
  # A folder that every machine mounts at the same path, or s3://BUCKET/FOLDER.
  - echo 'export RAYBIAS_STORAGE=FILL-IN-STORAGE' > ~/.raybias-storage
# No token goes in this file: `--cluster` passes on your HF_TOKEN or `hf auth login`.
# ------------------------

cluster_name: raybias-own

file_mounts:
  ~/raybias-src/raybias: raybias
  ~/raybias-src/experiments: experiments
  ~/raybias-src/pyproject.toml: pyproject.toml
  ~/raybias-src/constraints.txt: constraints.txt
  ~/raybias-src/README.md: README.md
  ~/raybias-src/LICENSE: LICENSE
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - test -x ~/.raybias/venv/bin/pip || python3 -m venv ~/.raybias/venv
  - ~/.raybias/venv/bin/pip install --quiet -c ~/raybias-src/constraints.txt -e ~/raybias-src
  - |
    printf '%s\n' \
      'source ~/.raybias/venv/bin/activate' \
      'source ~/.raybias-storage' \
      'export RAYBIAS_TRACKING_URI=http://127.0.0.1:5000 MLFLOW_DISABLE_TELEMETRY=true RAY_USAGE_STATS_ENABLED=0' \
      > ~/.raybias/profile
  - grep -qF .raybias/profile ~/.bashrc || echo 'source ~/.raybias/profile' >> ~/.bashrc

# The dashboard and MLflow listen on 127.0.0.1. Ray's own ports are open to your network, behind its token.
head_start_ray_commands:
  - ray stop
  # The first autoscaler, which is the one that this file is tested with.
  - >-
    RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml
  # As a Ray job, MLflow starts and ends with Ray.
  - >-
    ray job submit --no-wait --submission-id mlflow -- env MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
    mlflow server --host 127.0.0.1 --port 5000 --workers 1
    --backend-store-uri sqlite:///$HOME/.raybias/mlflow.db --artifacts-destination $HOME/.raybias/artifacts
  - curl --silent --show-error --retry 120 --retry-delay 1 --retry-connrefused http://127.0.0.1:5000/health
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
