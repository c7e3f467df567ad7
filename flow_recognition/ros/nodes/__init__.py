"""The nodes, one per module, and the base class of the two recognition nodes."""
