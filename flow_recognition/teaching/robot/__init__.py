"""The robot model: rig file, URDF, kinematics, collision checking and joint trajectories."""
