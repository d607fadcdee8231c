name: Contract suite on Elasticsearch

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  contract:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        version: ["7.17.29", "8.19.21", "9.1.4"]
    services:
      elasticsearch:
        image: elasticsearch:${{ matrix.version }}
        env:
          discovery.type: single-node
          xpack.security.enabled: "false"
          ES_JAVA_OPTS: -Xms1g -Xmx1g
        ports:
          - 9200:9200
        options: --health-cmd "curl -fs localhost:9200/_cluster/health" --health-interval 5s --health-retries 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: make .venv/.installed-dev
      - run: .venv/bin/pytest tests/contract tests/offline tests/api/test_proxy.py tests/api/test_proxy_fields.py
        env:
          SYNRANK_TEST_ENGINE: http://localhost:9200
