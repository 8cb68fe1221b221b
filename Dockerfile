FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/forgetwell \
    && /opt/forgetwell/bin/pip install --no-cache-dir --constraint constraints.txt .
# The embedding model is prepared now, so that a container starts without the network.
RUN /opt/forgetwell/bin/python -I -c "from pathlib import Path; from app.inference.local import LocalEmbedder; \
from app.settings import Settings; LocalEmbedder.load(Settings().local_embedder, Path('/cache'))"

FROM python:3.11-slim
RUN useradd --create-home --uid 10001 forgetwell && install -d -o forgetwell -m 700 /data
COPY --from=build /opt/forgetwell /opt/forgetwell
COPY --from=build --chown=forgetwell /cache /cache
ENV PATH=/opt/forgetwell/bin:$PATH \
    FORGETWELL_DATA_DIR=/data \
    FORGETWELL_CACHE_DIR=/cache \
    FORGETWELL_HOST=0.0.0.0
USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["forgetwell"]
CMD ["serve"]
