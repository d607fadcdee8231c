# ELASTIC_PASSWORD=... SYNRANK_WRITE_KEY=... docker compose --file deploy/compose.yaml up --build
services:
  elasticsearch:
    image: elasticsearch:8.19.4
    environment:
      discovery.type: single-node
      xpack.security.http.ssl.enabled: "false" # It is reachable only inside this network.
      ELASTIC_PASSWORD: ${ELASTIC_PASSWORD:?Choose a password for Elasticsearch}
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    volumes:
      - elasticsearch:/usr/share/elasticsearch/data
    healthcheck:
      test: ["CMD-SHELL", 'curl -fs -u "elastic:$$ELASTIC_PASSWORD" localhost:9200/_cluster/health']
      interval: 5s
      retries: 60
    restart: unless-stopped

  synrank:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      SYNRANK_ENGINE: http://elasticsearch:9200
      SYNRANK_ENGINE_USER: elastic
      SYNRANK_ENGINE_PASSWORD: ${ELASTIC_PASSWORD}
      SYNRANK_WRITE_KEY: ${SYNRANK_WRITE_KEY:?Choose a key for synrank}
      SYNRANK_READ_KEY: ${SYNRANK_READ_KEY:-}
    ports:
      - 127.0.0.1:8700:8700
    volumes:
      - synrank:/data
    depends_on:
      elasticsearch:
        condition: service_healthy
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  elasticsearch:
  synrank:
