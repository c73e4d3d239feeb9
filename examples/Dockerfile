# The image for kuberay-job.yaml. From the repository's root: docker build -f examples/Dockerfile -t IMAGE .
FROM rayproject/ray:2.61.0-py311-gpu
WORKDIR /home/ray/raybias-src
COPY --chown=ray pyproject.toml constraints.txt README.md LICENSE ./
COPY --chown=ray raybias raybias
COPY --chown=ray experiments experiments
RUN pip install --no-cache-dir -c constraints.txt -e .
