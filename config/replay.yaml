# Parameters for replay.launch.xml. Copy this file and pass it as params_file:=<copy>.
# docs/reference/ros.md lists all parameters.

/**/camera_node:
  ros__parameters:
    speed: 1.0  # Maximum playback speed factor. 100 plays as fast as the nodes process frames.
    loop: false

# The input timeout, in seconds, is long so that a stall of a loaded machine is not mistaken for the end of the bag.
/**/tracker_node:
  ros__parameters:
    silence: 5.0

/**/recognizer_node:
  ros__parameters:
    silence: 5.0
