"""The single-target Condensation particle filter: resampling, dynamics, births, gating and smoothing."""
