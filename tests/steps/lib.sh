# shellcheck shell=bash
# Helpers for the scripts in tests/steps. Source this file from the repository root.
#
# The installers work under target/tools, do nothing when their pins have not changed, and
# print one path on stdout:  venv=$(python_env sdk sdk/python/requirements-dev.txt)

TOOLS="$PWD/target/tools"

# install_once HOME INSTALLER PIN_FILE...
# Runs `INSTALLER HOME PIN_FILE...` in an empty HOME, unless that already holds these pins.
install_once() (
  local home=$1 installer=$2 pins
  shift 2
  # A venv holds absolute paths, so a moved checkout counts as changed.
  pins=$({ echo "$home" && cat "$@"; } | cksum) || exit
  [ "$(cat "$home/.pins" 2>/dev/null)" = "$pins" ] && exit
  echo "Installing $*" >&2
  rm -rf "$home" && mkdir -p "$home" && "$installer" "$home" "$@" >&2 && echo "$pins" >"$home/.pins"
)

pip_install() {
  python3 -m venv "$1" && "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2"
}

npm_install() {
  cp "$2" "$3" "$1" && (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error)
}

conda_install() {
  command -v micromamba >/dev/null ||
    { echo "Install micromamba, or the programs in $2, and run this again." && return 1; }
  micromamba create --yes --quiet --prefix "$1/env" --override-channels --channel conda-forge --file "$2"
}

# python_env NAME REQUIREMENTS: prints the path of a venv that holds the pinned requirements.
python_env() {
  local home="$TOOLS/python/$1"
  install_once "$home" pip_install "$2" && echo "$home"
}

# node_env NAME DIR: installs DIR/package-lock.json and prints the path of its node_modules.
# DIR/node_modules becomes a link to it, since ES modules resolve only from their own folder.
node_env() {
  local home="$TOOLS/node/$1"
  install_once "$home" npm_install "$2/package.json" "$2/package-lock.json" &&
    ln -sfn "$home/node_modules" "$2/node_modules" && echo "$home/node_modules"
}

# conda_env NAME SPECS: prints the path of a prefix that holds those programs from conda-forge.
conda_env() {
  local home="$TOOLS/conda/$1"
  install_once "$home" conda_install "$2" && echo "$home/env"
}

# github_examples: prints the path of GitHub's example payloads, a JSON list of {name, examples}.
github_examples() {
  local home="$TOOLS/node/github-examples"
  install_once "$home" npm_install tests/interop/payloads/package{,-lock}.json &&
    echo "$home/node_modules/@octokit/webhooks-examples/api.github.com/index.json"
}

# debian_packages PACKAGE...: installs programs that no language's registry has.
debian_packages() {
  command -v apt-get >/dev/null || { echo "Install $*, and run this again." >&2 && return 1; }
  local as_root
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq &&
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# start_server [FLAG...]: runs `hookwell serve` on a free loopback port and a new data folder
# until the script exits (it takes the EXIT trap). Sets HOOKWELL_TEST_URL, HOOKWELL_TEST_KEY
# and SCRATCH, a folder outside the checkout that goes with it.
start_server() {
  SCRATCH=$(mktemp -d)
  export HOOKWELL_TEST_KEY=admin-key-of-a-throwaway-test-server HOOKWELL_TEST_URL
  mkfifo "$SCRATCH/stdout"
  HOOKWELL_ADMIN_KEY=$HOOKWELL_TEST_KEY "${HOOKWELL_BINARY:-target/debug/hookwell}" serve \
    --listen 127.0.0.1:0 --data-dir "$SCRATCH/data" --allow-net 127.0.0.1/32 "$@" \
    >"$SCRATCH/stdout" 2>"$SCRATCH/server.log" &
  SERVER_PID=$!
  trap stop_server EXIT
  # Stays open, so that the server's later lines meet no closed pipe.
  exec 9<"$SCRATCH/stdout"
  read -r -t 120 -u 9 _ _ HOOKWELL_TEST_URL
}

stop_server() {
  local status=$?
  kill "$SERVER_PID" && wait "$SERVER_PID" || status=1
  [ "$status" = 0 ] || { echo "The server's log ends:" && tail -n 20 "$SCRATCH/server.log"; } >&2
  rm -rf "$SCRATCH"
  exit "$status"
}
