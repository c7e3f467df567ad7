#!/usr/bin/env bash
# Usage: find_python.sh VERSION
# Prints the path of a CPython of this minor VERSION, such as 3.14: from PATH, from pyenv, or downloaded by uv.
set -euo pipefail

version=$1
cache_directory=${XDG_CACHE_HOME:-$HOME/.cache}/flow_recognition

# In the checkout, pyenv's shims follow .python-version, and all of them fail if that version is not installed.
cd /

# Prints the path of interpreter $1 and exits, if it has the requested version and the GIL that the wheels are built for.
accept_interpreter() {
  "$1" -c '
import sys, sysconfig
assert sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
assert "%d.%d" % sys.version_info[:2] == sys.argv[1]
print(sys._base_executable)' "$version" 2>/dev/null && exit 0
  return 0
}

# Prints the path of uv, which is installed into a private environment if it is not on PATH.
provide_uv() {
  command -v uv && return
  local environment=$cache_directory/uv
  if [[ ! -x $environment/bin/uv ]]; then
    python3 -m venv --clear "$environment" >&2 && "$environment/bin/pip" install --quiet uv >&2 || return
  fi
  echo "$environment/bin/uv"
}

accept_interpreter "python$version"
accept_interpreter python3
if prefix=$(pyenv prefix "$version" 2>/dev/null); then
  accept_interpreter "$prefix/bin/python"
fi

echo "Python $version is not on PATH; obtaining it with uv." >&2
if uv=$(provide_uv) && "$uv" python install --no-bin "$version" >&2; then
  accept_interpreter "$("$uv" python find --managed-python --no-project --system "$version")"
fi

cat >&2 <<MESSAGE
error: Python $version is required, and uv could not download it. Install it in one of these ways, then run make again:
  uv python install $version
  pyenv install $version
  sudo apt-get install python$version-venv python$version-dev
MESSAGE
exit 1
