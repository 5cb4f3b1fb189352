# Build from the root of the checkout: docker build -f docker/Dockerfile -t stampede .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /opt/stampede

# The test cluster, with stampede beside the stock commands. compose.yaml runs it.
FROM debian:bookworm-slim AS cluster
RUN apt-get update \
 && apt-get install -y --no-install-recommends curl maven openjdk-17-jdk-headless procps python3 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home hadoop \
 && install -d -o hadoop /var/lib/cluster
ENV STAMPEDE_CLUSTER_DIR=/var/lib/cluster LANG=C.UTF-8
COPY compat-tests/cluster /opt/cluster/
COPY compat-tests/hadoop /opt/cluster/hadoop/
USER hadoop
WORKDIR /home/hadoop
RUN /opt/cluster/cluster fetch && rm -r .m2
COPY --from=build /opt/stampede/bin/stampede /usr/local/bin/
COPY docker/serve docker/client /opt/cluster/
CMD ["/opt/cluster/serve"]

# stampede alone, with Python for Streaming scripts and no Java.
FROM python:3.11-slim-bookworm AS stampede
COPY --from=build /opt/stampede/bin/stampede /usr/local/bin/
RUN useradd --create-home stampede
USER stampede
WORKDIR /home/stampede
ENTRYPOINT ["stampede"]
