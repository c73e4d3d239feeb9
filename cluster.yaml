# A GPU cluster on AWS. From this folder: `ray up cluster.yaml`. docs/guides/clusters.md walks through it.
#
# COST, on demand in us-east-1 and before disks and S3. Check the prices in your region.
#   head      m6i.xlarge                $0.19 an hour, from `ray up` until `ray down`
#   workers   g6e.12xlarge, 4 L40S      $10.49 an hour each, from a sweep's start until 5 idle minutes after it
#   in all    2 workers, 8 GPUs         $21.18 an hour

# ONCE for each account, after the first `ray up`: let the head give its role to workers, or none can start.
#   aws iam put-role-policy --role-name ray-autoscaler-v1 --policy-name raybias \
#     --policy-document file://examples/pass-role.json

# ---- Fill in these two, and check the zone and the number of workers. ----
initialization_commands:
  # A bucket of yours, for corpora, checkpoints and results.
  - echo 'export RAYBIAS_STORAGE=s3://FILL-IN/raybias' > ~/.raybias-storage
metadata:
  # aws ssm get-parameter --region us-east-1 --query Parameter.Value --output text \
  #   --name /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
  image: &image ami-FILL-IN
  dollars_an_hour: {head: 0.19, gpu: 10.49} # for --dry-run
provider:
  type: aws
  region: us-east-1
  availability_zone: us-east-1a # one only: traffic between zones would cost a sharded trial more than its GPUs do
  cache_stopped_nodes: false # so that `ray down` leaves no disk to pay for
max_workers: &most 2
# No token goes in this file: `--cluster` passes on your HF_TOKEN or `hf auth login`.
# -----------------------------------------------------------------------------

cluster_name: raybias
idle_timeout_minutes: 5
auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 2}
    node_config:
      InstanceType: m6i.xlarge
      ImageId: *image
      BlockDeviceMappings: # an export passes through here, at 20 bytes a parameter
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 400, VolumeType: gp3}}
  gpu:
    min_workers: 0
    max_workers: *most
    # Written out so that --dry-run can size a sweep without asking AWS. Change it with the instance type.
    # `memory` is in bytes: 70% of the machine's, as Ray counts it.
    resources: {CPU: 48, GPU: 4, "accelerator_type:L40S": 1, memory: 288000000000}
    node_config:
      InstanceType: g6e.12xlarge
      ImageId: *image
      # The role that Ray makes for the head. Without it workers could not reach the bucket.
      IamInstanceProfile: {Name: ray-autoscaler-v1}
      BlockDeviceMappings: # the model, and this node's part of a checkpoint on its way to S3
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 500, VolumeType: gp3, Throughput: 750}}

file_mounts:
  ~/raybias-src/raybias: raybias
  ~/raybias-src/experiments: experiments
  ~/raybias-src/pyproject.toml: pyproject.toml
  ~/raybias-src/constraints.txt: constraints.txt
  ~/raybias-src/README.md: README.md
  ~/raybias-src/LICENSE: LICENSE
rsync_exclude: ["**/__pycache__"]

setup_commands:
  # A new instance holds apt's lock for a while.
  - for try in $(seq 60); do sudo apt-get update -qq && sudo apt-get install -y -qq python3-venv && break; sleep 5; done
  - test -x ~/.raybias/venv/bin/pip || python3 -m venv ~/.raybias/venv
  - ~/.raybias/venv/bin/pip install --quiet -c ~/raybias-src/constraints.txt -e ~/raybias-src
  - |
    printf '%s\n' \
      'source ~/.raybias/venv/bin/activate' \
      'source ~/.raybias-storage' \
      'export RAYBIAS_TRACKING_URI=http://127.0.0.1:5000 MLFLOW_DISABLE_TELEMETRY=true RAY_USAGE_STATS_ENABLED=0' \
      'cd ~/raybias-src' > ~/.raybias/profile
  - grep -qF .raybias/profile ~/.bashrc || echo 'source ~/.raybias/profile' >> ~/.bashrc
head_setup_commands: [] # Ray's own would install unpinned packages

# The dashboard and MLflow listen on 127.0.0.1. Ray's security group lets in SSH and the cluster's own nodes.
head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
  # As a Ray job, MLflow starts and ends with Ray.
  - >-
    ray job submit --no-wait --submission-id mlflow -- env MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
    mlflow server --host 127.0.0.1 --port 5000 --workers 1
    --backend-store-uri sqlite:///$HOME/.raybias/mlflow.db --artifacts-destination $HOME/.raybias/artifacts
  - curl --silent --show-error --retry 120 --retry-delay 1 --retry-connrefused http://127.0.0.1:5000/health
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
