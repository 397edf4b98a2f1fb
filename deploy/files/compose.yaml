# A cluster of two nodes, over TLS:
#   docker compose -f deploy/files/compose.yaml up --detach
#   docker compose -f deploy/files/compose.yaml exec namenode hdfs dfs -ls /

x-daemon: &daemon
  image: howdah
  init: true
  restart: on-failure
  depends_on:
    init:
      condition: service_completed_successfully

services:
  init:
    image: howdah
    build:
      context: ../..
      dockerfile: deploy/files/Dockerfile
    volumes: ["home:/etc/howdah"]
    command: >-
      init -Dhowdah.tls.enabled=true -Dhowdah.bind-host=0.0.0.0 -Ddfs.replication=2
      -Dfs.defaultFS=hdfs://namenode:8020 -Ddfs.namenode.grpc-address=namenode:8021
      -Dyarn.resourcemanager.address=resourcemanager:8032
      -Ddfs.namenode.http-address=localhost:9870
      -Dyarn.resourcemanager.webapp.address=localhost:8088
      -Dyarn.nodemanager.local-dirs=/containers -Dyarn.nodemanager.log-dirs=/container-logs

  namenode:
    <<: *daemon
    volumes: ["home:/etc/howdah", "namenode:/data"]
    command: daemon namenode --dir /data -Dhowdah.advertised-host=namenode

  resourcemanager:
    <<: *daemon
    volumes: ["home:/etc/howdah", "resourcemanager:/data"]
    command: daemon resourcemanager --dir /data -Dhowdah.advertised-host=resourcemanager

  web:
    <<: *daemon
    volumes: ["home:/etc/howdah"]
    ports: ["127.0.0.1:9870:9870", "127.0.0.1:8088:8088"]
    command: daemon web --dir /data -Dhowdah.advertised-host=web

  datanode1:
    <<: *daemon
    volumes: ["home:/etc/howdah", "datanode1:/data"]
    command: daemon datanode --dir /data -Dhowdah.advertised-host=datanode1 -Dhowdah.node.name=node1

  datanode2:
    <<: *daemon
    volumes: ["home:/etc/howdah", "datanode2:/data"]
    command: daemon datanode --dir /data -Dhowdah.advertised-host=datanode2 -Dhowdah.node.name=node2

  nodemanager1:
    <<: *daemon
    volumes: ["home:/etc/howdah"]
    command: >-
      daemon nodemanager --dir /data -Dhowdah.advertised-host=nodemanager1 -Dhowdah.node.name=node1

  nodemanager2:
    <<: *daemon
    volumes: ["home:/etc/howdah"]
    command: >-
      daemon nodemanager --dir /data -Dhowdah.advertised-host=nodemanager2 -Dhowdah.node.name=node2

volumes:
  home:
  namenode:
  resourcemanager:
  datanode1:
  datanode2:
