# A submission to the AlpaSim challenge. The build context is a checkpoint's folder:
#   make image-cuda && docker build --file images/alpasim.Dockerfile --tag NAME CHECKPOINT
ARG BASE=roadworks-cuda:0.1.0
FROM ${BASE}

COPY --chown=1000:1000 config.json model.safetensors /opt/checkpoint/

# The challenge sets the host and the port. It has no network, and only /tmp to write in.
# A container's share of the cores is not what PyTorch counts, hence the number of threads.
ENV ALPASIM_DRIVER_HOST=0.0.0.0 \
    ALPASIM_DRIVER_PORT=6789 \
    HF_HUB_OFFLINE=1 \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    OMP_NUM_THREADS=4 \
    PYTHONDONTWRITEBYTECODE=1 \
    ROADWORKS_HOME=/tmp/roadworks
# A checkpoint carries no driver settings: --build-arg DRIVER='driver.selector=true driver.veto=true'
ARG DRIVER=""
ENV ROADWORKS_DRIVER=${DRIVER}
EXPOSE 6789
CMD ["roadworks", "serve", "alpasim", "/opt/checkpoint"]
