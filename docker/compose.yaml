name: stampede

services:
  # The nine daemons have no authentication, so they listen on this container's loopback alone.
  cluster:
    build: &image
      context: ..
      dockerfile: docker/Dockerfile
      target: cluster
    init: true
    volumes:
      - state:/var/lib/cluster
    healthcheck:
      test: [CMD, /opt/cluster/client, hdfs, dfs, -test, -d, /user/hadoop]
      start_period: 4m
      interval: 30s

  client:
    build: *image
    profiles: [client]
    init: true
    network_mode: service:cluster
    depends_on:
      cluster:
        condition: service_healthy
    volumes:
      - state:/var/lib/cluster:ro
      - ..:/checkout:ro
    entrypoint: [/opt/cluster/client]

volumes:
  state:
