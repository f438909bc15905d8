# The targets are cpu and cuda for steps, and mlflow for the chart's tracking server.
# The base is any Debian or Ubuntu image with Python 3.11.5 or a later 3.11, and its headers.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS environment
RUN python3 -m venv /opt/venv && useradd --uid 1000 --user-group --create-home roadworks
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1
COPY constraints.txt /opt/constraints.txt

# A stage of its own, so that other edits to pyproject.toml leave the large layer alone.
FROM environment AS requirements
COPY pyproject.toml /
RUN python -c "import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)['project']['dependencies'], sep='\n')" \
    < /pyproject.toml > /requirements.txt

FROM environment AS libraries
# OpenCV links against OpenGL and GLib. torch.compile calls a compiler at run time.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends g++ libgl1 libglib2.0-0 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=requirements /requirements.txt /opt/requirements.txt
# The default build of PyTorch brings CUDA with it. This names an index that has another build.
ARG TORCH_INDEX=
RUN pip install ${TORCH_INDEX:+--extra-index-url "$TORCH_INDEX"} \
    --constraint /opt/constraints.txt --requirement /opt/requirements.txt

FROM environment AS code
COPY . /source
RUN pip install --no-deps --root /installed /source

FROM libraries AS cpu
COPY --from=code /installed /
# Kubernetes can verify that a user is not root only by its number.
USER 1000:1000
WORKDIR /home/roadworks
CMD ["roadworks", "--help"]

FROM cpu AS cuda
# The node supplies the driver, and GKE mounts it here. NVIDIA_VISIBLE_DEVICES is left to the
# device plugin: set to "all", it would give every GPU to a pod that asked for none.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PATH=$PATH:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64

FROM environment AS mlflow
RUN pip install --constraint /opt/constraints.txt mlflow boto3 psycopg2-binary==2.9.13
USER 1000:1000
WORKDIR /home/roadworks
CMD ["mlflow", "--help"]
