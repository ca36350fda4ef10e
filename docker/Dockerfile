# The CPU image. For the CUDA one, add --build-arg TORCH_INDEX=https://pypi.org/simple: PyPI's PyTorch brings
# CUDA's libraries with it, and NVIDIA's container toolkit supplies the driver.
FROM python:3.14-slim-bookworm
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1 FACEAUDIT_HOME=/data HF_HOME=/data/huggingface
# The compiled regressions go on the volume, so that they outlive a container and need no writable root file system.
ENV PYTENSOR_FLAGS=base_compiledir=/data/pytensor

# Triton needs a C compiler to launch its GPU kernels, and libdlib-data holds the model that finds faces.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ libdlib-data \
    && rm -rf /var/lib/apt/lists/*

COPY requirements.txt /src/
RUN pip install --index-url "$TORCH_INDEX" $(grep -E '^torch(vision)?==' /src/requirements.txt)
COPY . /src
RUN pip install --constraint /src/requirements.txt /src

RUN useradd --create-home --uid 1000 faceaudit \
    && install -d -o faceaudit -m 700 /data /backups
USER faceaudit
WORKDIR /home/faceaudit
EXPOSE 8000
CMD ["faceaudit", "serve", "--host", "0.0.0.0"]
