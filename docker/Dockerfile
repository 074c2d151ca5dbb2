FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/dissensus \
 && /opt/dissensus/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.15-slim
RUN useradd --system --uid 10001 dissensus && install -d -o dissensus -m 700 /data
COPY --from=build /opt/dissensus /opt/dissensus
ENV PATH=/opt/dissensus/bin:$PATH DISSENSUS_DATA=/data
USER dissensus
EXPOSE 8000
CMD ["dissensus", "serve", "--host", "0.0.0.0"]
