"""Spatio-temporal models of motion events: training them, and detecting the events in a stream."""
