FROM python:3.11-slim AS build
RUN python -m venv /opt/mulligan
COPY . /source
RUN /opt/mulligan/bin/pip install --no-cache-dir --constraint /source/requirements.txt "/source[all]"

FROM python:3.11-slim
COPY --from=build /opt/mulligan /opt/mulligan
RUN useradd --create-home --uid 10001 mulligan && install -d -o mulligan -g mulligan /data
ENV PATH=/opt/mulligan/bin:$PATH MULLIGAN_HOME=/data/home PYTHONUNBUFFERED=1
USER mulligan
WORKDIR /data
VOLUME /data
EXPOSE 8400
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/readyz', timeout=4)"]
ENTRYPOINT ["mulligan"]
CMD ["serve", "--host", "0.0.0.0"]
