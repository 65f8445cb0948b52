FROM python:3.12-slim

# 13.0 needs driver 580 or later. For an older driver, or a V100: --build-arg CUDA=12.9
ARG CUDA=13.0

WORKDIR /opt/coexa/source
COPY pyproject.toml README.md LICENSE ./
COPY src src
COPY engine engine
COPY kernels kernels
COPY cli cli
# The versions are in pyproject.toml.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[cuda${CUDA%%.*},h5ad]" "cuda-toolkit==${CUDA}.*"

WORKDIR /opt/coexa
COPY docker/compile_kernels.py docker/entrypoint.sh ./
RUN NUMBA_CACHE_DIR=/opt/coexa/compiled python compile_kernels.py \
    && python -c "import uuid; print(uuid.uuid4().hex)" > build-id \
    && mkdir -m 1777 /cache /data

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000:1000
WORKDIR /data
# As process 1, Python would ignore SIGTERM.
STOPSIGNAL SIGINT
ENTRYPOINT ["sh", "/opt/coexa/entrypoint.sh"]
CMD ["--help"]
