# Functions shared by start-opensearch and start-elasticsearch.

require_command() {  # NAME URL
  command -v "$1" > /dev/null || { echo "$1 is not on PATH. Install it first: $2" >&2; exit 1; }
}

create_conda_environment() {  # PREFIX PACKAGE...
  require_command micromamba https://mamba.readthedocs.io
  micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

download_maven_zip() {  # GROUP:ARTIFACT:VERSION OUTPUT_DIRECTORY
  require_command mvn https://maven.apache.org
  mvn --quiet --batch-mode dependency:copy -Dartifact="$1:zip" -DoutputDirectory="$2" -Dmdep.stripVersion
}

print_node_settings() {  # PORT NODE_DIRECTORY
  cat <<YAML
discovery.type: single-node
network.host: 127.0.0.1
http.port: $1
transport.port: 0
path.data: $2/data
path.logs: $2/logs
cluster.routing.allocation.disk.threshold_enabled: false
YAML
}

# Replaces this process with the server. Both servers refuse to run as root.
exec_server() {  # EXECUTABLE NODE_DIRECTORY LOG_DIRECTORY
  cd "$2"
  if [ "$(id -u)" = 0 ]; then
    chown -R nobody "$2" "$3"
    exec setpriv --reuid=nobody --regid=nogroup --clear-groups "$1"
  fi
  exec "$1"
}
