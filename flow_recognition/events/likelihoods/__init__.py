"""The measurement models: a classifier of flow, and the paper's brightness constancy residual."""
