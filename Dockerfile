FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release

# A release's wheels bring their own CUDA libraries, and `--gpus` adds the driver's.
FROM python:3.11-slim-bookworm
# torch.compile needs a C++ compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates g++ \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv \
    && useradd --create-home --uid 10001 kinfuzz \
    && install --directory --owner kinfuzz /work /cache
COPY --from=build /source/target/release/kinfuzz /usr/local/bin/kinfuzz
ENV KINFUZZ_CACHE=/cache \
    KINFUZZ_LISTEN=0.0.0.0:8747 \
    UV_CACHE_DIR=/cache/uv-cache \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /work
VOLUME ["/work", "/cache"]
EXPOSE 8747
ENTRYPOINT ["kinfuzz"]
CMD ["serve"]
