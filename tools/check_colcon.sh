#!/usr/bin/env bash
# Usage: check_colcon.sh VENV
# Builds and tests the package with VENV's colcon, in a workspace outside the checkout. colcon.pkg picks the tests.
set -euo pipefail

checkout=$PWD
colcon=$PWD/$1/bin/colcon
workspace=$(mktemp -d)
trap 'rm -rf "$workspace"' EXIT
cd "$workspace"

# Kernels that were compiled against another NumPy must not stand in for this one's.
export NUMBA_CACHE_DIR=$workspace/numba

"$colcon" build --paths "$checkout"

# What `ros2 run` and `ros2 launch` would look for.
prefix=install/flow_recognition
diff -r "$checkout/launch" $prefix/share/flow_recognition/launch
diff -r "$checkout/config" $prefix/share/flow_recognition/config
bash -c "source install/setup.bash && $prefix/lib/flow_recognition/flow-recognition --version"
bash -c "source install/setup.bash && $prefix/lib/flow_recognition/flow-recognition inspect builtin"

"$colcon" test --paths "$checkout" --event-handlers console_direct+ --return-code-on-test-failure
"$colcon" test-result
