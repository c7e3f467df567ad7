"""RViz visualizations: markers, charts and point clouds."""
