# One sweep as a KubeRay job, on a cluster that ends with it.
#
#   kubectl create secret generic raybias --from-env-file=keys.env    # AWS_*, and HF_TOKEN for a gated model
#   kubectl apply -f examples/kuberay-job.yaml
#   kubectl logs -f job/raybias
#   raybias ui s3://BUCKET/raybias/gpu                                # at any time, from your own machine
#
# Fill in the image, built from examples/Dockerfile, and the bucket. After a failure, delete the job and apply it
# again with --resume in its entrypoint.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: raybias
spec:
  entrypoint: python experiments/tune_dar.py --preset gpu
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    # Ray does not start without a token. KubeRay 1.6 or later makes one, and gives it to every pod.
    authOptions: {mode: token}
    headGroupSpec:
      # The dashboard is on a ClusterIP service, where KubeRay submits the job. Reach it with kubectl port-forward.
      serviceType: ClusterIP
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: head
              image: &image FILL-IN-IMAGE
              env: &environment
                - {name: RAYBIAS_STORAGE, value: s3://FILL-IN-BUCKET/raybias}
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              envFrom: &keys
                - secretRef: {name: raybias}
              resources:
                # An export passes through the disk, at 20 bytes a parameter.
                limits: {cpu: "4", memory: 16Gi, ephemeral-storage: 200Gi}
    workerGroupSpecs:
      - groupName: gpu
        # A fixed number, because a sweep cannot see what KubeRay's autoscaler may add.
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: *image
                env: *environment
                envFrom: *keys
                resources:
                  # The disk holds the model, and this node's part of a checkpoint on its way to S3.
                  limits: {cpu: "16", memory: 128Gi, ephemeral-storage: 200Gi, nvidia.com/gpu: "4"}
