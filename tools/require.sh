#!/usr/bin/env bash
# Usage: require.sh PYTHON NEED...
# Names the system packages that are missing for each NEED, with the line that installs them.
set -euo pipefail

python=$1
shift

has_command() { command -v "$1" >/dev/null; }
in_python() { "$python" -c "$1" 2>/dev/null; }

# Debian and Ubuntu name these packages after the interpreter's version.
versioned=$(in_python 'import sys; print("python%d.%d" % sys.version_info[:2])' || echo python3)

missing=()
for need in "$@"; do
  case $need in
    python)
      if ! has_command "$python"; then
        missing+=(python3)
      elif ! in_python 'import sys; assert (3, 12) <= sys.version_info[:2] <= (3, 14)'; then
        echo "$python is $versioned, but the ROS wheels and Pinocchio need 3.12 to 3.14. Run make without PYTHON=." >&2
        exit 1
      fi ;;
    venv) in_python 'import ensurepip, venv' || missing+=("$versioned-venv") ;;
    headers)
      in_python 'import sysconfig; open(sysconfig.get_path("include") + "/Python.h")' || missing+=("$versioned-dev") ;;
    compiler) has_command "${CXX:-c++}" || missing+=(g++) ;;
    cmake) has_command cmake || missing+=(cmake) ;;
    ip) has_command ip || missing+=(iproute2) ;;
    egl)
      in_python 'from ctypes import CDLL; CDLL("libEGL.so.1"); CDLL("libGL.so.1"); CDLL("libOpenGL.so.0")' ||
        missing+=(libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libopengl0) ;;
    *) echo "require.sh: unknown need '$need'" >&2; exit 2 ;;
  esac
done

if ((${#missing[@]})); then
  echo "Missing system packages: ${missing[*]}. On Debian or Ubuntu:" >&2
  echo "  sudo apt-get install ${missing[*]}" >&2
  exit 1
fi
