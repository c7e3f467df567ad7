#!/usr/bin/env bash
# Usage: check_pip.sh VENV
# Uses the package outside the checkout, with no ROS and no extra, as pip installed it: from a git URL into VENV, and
# from a wheel into VENV/wheel.
set -euo pipefail

checkout=$PWD
environment=$PWD/$1
program=$environment/bin/flow-recognition
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
unset PYTHONPATH

expect_output() { grep -qF -- "$1" output || { echo "Expected in the output: $1" >&2 && exit 1; }; }

# Usage: expect_error TEXT COMMAND...
expect_error() {
  local status=0
  "${@:2}" >output 2>&1 || status=$?
  cat output
  if ((status != 1)) || grep -q Traceback output; then
    echo "Expected exit status 1 and no traceback from: ${*:2}" >&2
    exit 1
  fi
  expect_output "$1"
}

"$program" demo | tee output
expect_output "without the nodes"
expect_output "Detected 8 of 8 events"
expect_output "[sim]"

"$program" detect builtin out/demo/rendered/test.mp4 --json | tee output
expect_output '"label": "walking"'

touch mug.obj
expect_error "[sim]" "$program" simulate sweeps mug.obj -o sweeps
expect_error "[arm]" "$program" plan "$checkout/flow_recognition/teaching/rigs/demo.yaml"
expect_error "[dask]" "$program" detect builtin out/demo/rendered/clips/wave_*.mp4 --cluster tcp://127.0.0.1:1
expect_error "ROS" "$program" teach mug
expect_error "ROS" "$environment/bin/flow_node"

# The wheel holds the same files as the installation that was just exercised, and gives the command line and the API.
diff -r --exclude __pycache__ "$environment"/lib/python*/site-packages/flow_recognition "$environment/wheel/flow_recognition"
export PYTHONPATH=$environment/wheel
"$environment/wheel/bin/flow-recognition" inspect builtin | tee output
expect_output walking
"$environment/bin/python" -W error::DeprecationWarning -c '
import flow_recognition
from flow_recognition import *

print(flow_recognition.__file__, load_model("builtin").labels)' | tee output
expect_output "$environment/wheel/flow_recognition"
expect_output walking
