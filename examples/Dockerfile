# The image for kuberay-job.yaml. From the repository's root: docker build -f examples/Dockerfile -t IMAGE .
# torch brings its own CUDA libraries, and Ray's GPU image would put older ones beside them. The nodes need the driver.
FROM rayproject/ray:2.61.0-py311
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
WORKDIR /home/ray/raybias-src
COPY --chown=ray pyproject.toml constraints.txt README.md LICENSE ./
COPY --chown=ray raybias raybias
COPY --chown=ray experiments experiments
RUN pip install --no-cache-dir -c constraints.txt -e .
