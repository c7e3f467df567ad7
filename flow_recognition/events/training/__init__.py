"""Classifier training, cross-validation, calibration."""
