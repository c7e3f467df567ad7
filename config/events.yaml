# Parameters for events.launch.xml, at their defaults. Copy this file and pass it as params_file:=<copy>.
# docs/reference/ros.md lists all parameters.

/**/flow_node:
  ros__parameters:
    # These three must match the model's training settings. On a mismatch, tracker_node logs the expected values.
    cells: 27648
    noise: 1.0
    max_gap: 1.0
    queue: 3  # Maximum number of queued frames. A larger queue drops fewer frames and adds latency.

/**/tracker_node:
  ros__parameters:
    model: builtin  # Or the file that train-events wrote.
    threshold: 0.0  # Minimum probability of a reported event; 0 uses the model's threshold.
    lag: 0.3  # Smoothing lag in seconds: the delay before an event is reported.
    queue: 3
