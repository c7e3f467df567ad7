"""Load shedding: a node that falls behind uses fewer samples before it drops frames.

Fewer samples add a little variance to the posterior, whereas a dropped frame loses motion.
"""

_MIN_BUDGET_FRACTION = 0.1
_BUDGET_DECREASE_FACTOR = 0.7
_BUDGET_INCREASE_STEP = 0.02


class LoadShedder:
    """Controls the sample budget by additive increase and multiplicative decrease."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> float:
        """Restore the full budget, and return its fraction, 1."""
        self._budget_fraction = 1.0
        self._was_behind = False
        return self._budget_fraction

    def update(self, is_behind: bool) -> float:
        """Return the fraction of the sample budget to use for this frame.

        Args:
            is_behind: Whether the input queue is full. The budget decreases from the second consecutive such frame.
        """
        if is_behind and self._was_behind:
            self._budget_fraction = max(self._budget_fraction * _BUDGET_DECREASE_FACTOR, _MIN_BUDGET_FRACTION)
        elif not is_behind:
            self._budget_fraction = min(self._budget_fraction + _BUDGET_INCREASE_STEP, 1.0)
        self._was_behind = is_behind
        return self._budget_fraction
