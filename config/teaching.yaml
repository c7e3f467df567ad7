# Parameters for teaching.launch.xml. Copy this file and pass it as params_file:=<copy>.
# docs/reference/ros.md lists them all. Geometry and speed are not parameters: they are in the rig file.

/**:
  ros__parameters:
    model: objects.npz  # trainer_node replaces it after each object, and recognizer_node then loads it.

/**/trainer_node:
  ros__parameters:
    folder: objects  # Output directory, with one subdirectory of sweeps per object.
    trial: false  # true visits one view and skips training. Use it first on a new rig.
    step: false  # true waits for ~/step before each move.
    patience: 2.0  # Timeout in seconds for trajectory progress, input topics and controller responses.
    stop_topic: ""  # A std_msgs/Bool topic: true, or silence, blocks a start and cancels the goal. Not safety-rated.
    stop_timeout: 0.5  # Seconds without a message on stop_topic that count as a stop.

/**/recognizer_node:
  ros__parameters:
    fov: 0.0  # The fixed camera's vertical field of view in degrees; 0 takes it from a calibrated camera_info.
    distance: 0.0  # Metres from the fixed camera to the object; 0 if unknown.

/**/sim_rig_node:
  ros__parameters:
    time_factor: 1.0  # Maximum real-time factor while the simulated arm moves.

# With sim:=true, so that rendered objects are not added to the model of real ones.
/**/sim/*:
  ros__parameters:
    folder: sim_objects
    model: sim_objects.npz
