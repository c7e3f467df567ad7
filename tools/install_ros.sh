#!/usr/bin/env bash
# Usage: install_ros.sh PYTHON [jazzy|kilted]
# Installs the distribution's ROS wheels, and the message packages of interfaces/, into PYTHON's environment.
set -euo pipefail

python=$1
distribution=${2:-jazzy}
requirements=requirements/ros.txt
[[ $distribution == jazzy ]] || requirements=requirements/ros-$distribution.txt

if ! "$python" -c '
import platform, sys
libc, version = platform.libc_ver()
sys.exit(not (
    (sys.platform, platform.machine(), libc) == ("linux", "x86_64", "glibc")
    and tuple(map(int, version.split(".")[:2])) >= (2, 28)
))'; then
  echo "warning: the nodes are NOT installed: the ROS wheels exist only for x86-64 Linux with glibc 2.28+." >&2
  echo "The command line and the Python API work. For the nodes, install ROS 2 and build with colcon." >&2
  exit 0
fi

source_hash=$({ "$python" -V; find interfaces -type f | LC_ALL=C sort | xargs sha256sum; } | sha256sum)
wheel_directory=${XDG_CACHE_HOME:-$HOME/.cache}/flow_recognition/interfaces-$distribution-${source_hash:0:16}

if ! compgen -G "$wheel_directory/*.whl" >/dev/null; then
  tools/require.sh "$python" compiler cmake headers
  echo "Building the message packages, once; this takes about a minute."
  # pip's own build environment could hold the generators of only one distribution, the one in pyproject.toml.
  build_environment=$(mktemp -d)
  trap 'rm -rf "$build_environment"' EXIT
  "$python" -m venv "$build_environment"
  "$build_environment/bin/pip" install --quiet --requirement "interfaces/build-$distribution.txt"
  PATH=$build_environment/bin:$PATH \
    pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$wheel_directory" ./interfaces
fi

echo "Installing the ROS wheels."
"$python" -m pip install --quiet --no-warn-conflicts --requirement "$requirements"
"$python" -m pip install --quiet --force-reinstall "$wheel_directory"/*.whl
