# From the project's root: docker build --file deploy/Dockerfile --tag synrank .
FROM python:3.14-slim

RUN useradd --uid 10001 --create-home synrank \
    && install --directory --owner synrank /data /var/cache/synrank

WORKDIR /opt/synrank
COPY requirements.txt ./
RUN pip install --no-cache-dir --requirement requirements.txt
COPY pyproject.toml README.md ./
COPY synrank ./synrank
RUN pip install --no-cache-dir --no-deps .

USER 10001
WORKDIR /data
ENV SYNRANK_HOME=/data \
    SYNRANK_CACHE=/var/cache/synrank/lexicons \
    NUMBA_CACHE_DIR=/var/cache/synrank/kernels \
    SYNRANK_HOST=0.0.0.0

# HowNet's terms are its owners', so an image has it only if you ask: --build-arg HOWNET=yes
ARG HOWNET=no
RUN if [ "$HOWNET" = yes ]; then synrank lexicon install hownet; fi \
    && synrank doctor

EXPOSE 8700
HEALTHCHECK --start-period=90s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8700/healthz', timeout=5)"]
ENTRYPOINT ["synrank"]
CMD ["serve"]
