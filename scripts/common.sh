# What the scripts share. Sourcing it changes to the root of the project.
# shellcheck shell=bash

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/packages.sh

# The distribution's own Python is the one that sees the distribution's modules.
# shellcheck disable=SC2034
python=/usr/bin/python3

heading() { printf '\n== %s\n' "$*"; }

die() {
  echo "$0: $*" >&2
  exit 2
}

# Prints the comment at the head of the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "scripts/$(basename "$0")"; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the packages that are missing. A package that another provides is not missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This system has no apt; assuming that it has the like of: $*" >&2
    return
  fi
  local present package missing=()
  present=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' |
    sed -n 's/^installed //p' | tr -s ', ' '\n')
  for package in "$@"; do
    grep -qxF -- "$package" <<<"$present" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || command -v sudo >/dev/null ||
    die "packages are missing and there is no sudo; as root, run: apt-get install ${missing[*]}"
  echo "Installing ${missing[*]}" >&2
  # One unreachable source fails the update, though the others may have all that we need.
  as_root apt-get update -qq >&2 || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2
}

# Installs what package.json pins: the page's linters, and a reader of exports. No build needs them.
install_node_tools() {
  [[ node_modules/.package-lock.json -nt package-lock.json ]] && return
  # Node.js often comes from elsewhere, and apt would replace it.
  command -v npm >/dev/null || install_packages npm
  npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2
}

# configure FOLDER [CMAKE OPTION...]
configure() {
  local folder=$1
  shift
  # A folder that plain CMake has set up keeps its generator.
  CMAKE_GENERATOR=Ninja cmake -S . -B "$folder" --log-level=WARNING "$@" >&2
}

# compile FOLDER [TARGET...]
compile() { cmake --build "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"} >&2; }
