"""The ROS interfaces of the arm: trajectory action client and server, subscriptions and the trainer's client."""
