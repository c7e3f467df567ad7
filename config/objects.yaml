# Parameters for objects.launch.xml, at their defaults. Copy this file and pass it as params_file:=<copy>.
# docs/reference/ros.md lists all parameters.

/**/flow_node:
  ros__parameters:
    # These three must match the model's training settings. On a mismatch, recognizer_node logs the expected values.
    cells: 27648
    noise: 1.0
    max_gap: 1.0
    queue: 3  # Maximum number of queued frames. A larger queue drops fewer frames and adds latency.

/**/recognizer_node:
  ros__parameters:
    fov: 0.0  # Vertical field of view in degrees; 0 reads it from a calibrated camera_info.
    distance: 0.0  # Distance from the camera to the object in metres; 0 if unknown.
    queue: 3
