"""What the nodes share: process life cycle, parameters, QoS, logging, diagnostics and load control."""
