"""The base class of the lifecycle nodes."""

import gc
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack

from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from flow_recognition.errors import InputError
from flow_recognition.messages.diagnostics import DiagnosticLevel
from flow_recognition.ros.support.diagnostics import DiagnosticsPublisher
from flow_recognition.ros.support.entity_scope import EntityScope
from flow_recognition.ros.support.parameters import LiveSettings, declare_settings
from flow_recognition.ros.support.rclpy_compat import reject_invalid_transitions
from flow_recognition.settings.nodes import LifecycleSettings


class ManagedNode(LifecycleNode, ABC):
    """A lifecycle node whose reverse transitions undo what `_configure` and `_activate` have set up.

    A subclass declares its parameters in its constructor, loads its model and creates its publishers in `_configure`,
    and subscribes in `_activate`. The ROS entities of either step are destroyed automatically. Ordinary publishers
    suffice, because an inactive node has no input to publish results for.

    The callbacks of ``_live_settings`` run only while the node is configured, so `_configure` reads the current values.

    Args:
        name: The default node name.

    Attributes:
        is_configuring: Whether `_configure` is running. It may take long, so a stop signal may interrupt it.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        reject_invalid_transitions(self)
        self.is_configuring = False
        self._lifecycle_settings = declare_settings(self, LifecycleSettings)
        self._live_settings = LiveSettings(self)
        self._live_settings.are_callbacks_enabled = False
        self._diagnostics = DiagnosticsPublisher(self, self._get_diagnostic_values)
        self._diagnostics.pause("Unconfigured")
        self._cleanup_stack = ExitStack()
        self._deactivation_stack = ExitStack()
        self._is_autostarting = False
        self._autostart_error: Exception | None = None

    @abstractmethod
    def _configure(self, cleanup_stack: ExitStack) -> None:
        """Do the slow set-up and create the outputs. Push onto ``cleanup_stack`` what must precede their destruction.

        Raises:
            InputError: A parameter or the model is unusable.
        """

    @abstractmethod
    def _activate(self, deactivation_stack: ExitStack) -> None:
        """Subscribe to the inputs. Push onto ``deactivation_stack`` what must precede their destruction."""

    def _get_diagnostic_values(self) -> dict[str, float]:
        """Return the values that the active node adds to its diagnostics."""
        return {}

    def autostart(self) -> None:
        """Configure and activate the node if its parameter ``autostart`` is true. Raise the error of a failed step."""
        if not self._lifecycle_settings.autostart:
            return
        self._is_autostarting = True
        for trigger_transition in (self.trigger_configure, self.trigger_activate):
            trigger_transition()
            if self._autostart_error:
                raise self._autostart_error
        self._is_autostarting = False

    def prepare_shutdown(self) -> None:
        """Deactivate and clean up, from any state."""
        self._deactivation_stack.close()
        self._cleanup_stack.close()

    def on_configure(self, _state: LifecycleState) -> TransitionCallbackReturn:
        """Go from unconfigured to inactive."""
        return self._run_transition(self._enter_configured_state, "Inactive")

    def on_activate(self, _state: LifecycleState) -> TransitionCallbackReturn:
        """Go from inactive to active."""
        return self._run_transition(self._enter_active_state, idle_summary=None)

    def on_deactivate(self, _state: LifecycleState) -> TransitionCallbackReturn:
        """Go from active to inactive."""
        return self._run_transition(self._deactivation_stack.close, "Inactive")

    def on_cleanup(self, _state: LifecycleState) -> TransitionCallbackReturn:
        """Go from inactive to unconfigured."""
        return self._run_transition(self._cleanup_stack.close, "Unconfigured")

    def on_shutdown(self, _state: LifecycleState) -> TransitionCallbackReturn:
        """Go from any state to finalized."""
        return self._run_transition(self.prepare_shutdown, "Finalized")

    def on_error(self, _state: LifecycleState) -> TransitionCallbackReturn:
        """Return to unconfigured after an unexpected exception in a transition."""
        self.prepare_shutdown()
        return TransitionCallbackReturn.SUCCESS

    def _enter_configured_state(self) -> None:
        with ExitStack() as stack:
            stack.callback(EntityScope(self).close)
            self._diagnostics.persistent_warning = ""
            self.is_configuring = True
            try:
                self._configure(stack)
            finally:
                self.is_configuring = False
            self._live_settings.are_callbacks_enabled = True
            stack.callback(setattr, self._live_settings, "are_callbacks_enabled", False)
            self._cleanup_stack = stack.pop_all()
        if not self._is_autostarting:  # As `run_node` does after the start-up, and freeing the previous configuration.
            gc.unfreeze()
            gc.collect()
            gc.freeze()

    def _enter_active_state(self) -> None:
        with ExitStack() as stack:
            stack.callback(EntityScope(self).close)
            self._activate(stack)
            self._deactivation_stack = stack.pop_all()

    def _run_transition(self, action: Callable[[], None], idle_summary: str | None) -> TransitionCallbackReturn:
        """Call ``action``, and report its exception, which Jazzy's rclpy would discard.

        Args:
            action: The work of the transition.
            idle_summary: The diagnostics summary of the goal state, or None if that state is active.
        """
        try:
            action()
        except Exception as error:
            self._report_transition_error(error)
            is_input_error = isinstance(error, InputError)
            return TransitionCallbackReturn.FAILURE if is_input_error else TransitionCallbackReturn.ERROR
        if idle_summary:
            self._diagnostics.pause(idle_summary)
        else:
            self._diagnostics.resume()
        return TransitionCallbackReturn.SUCCESS

    def _report_transition_error(self, error: Exception) -> None:
        if self._is_autostarting:
            self._autostart_error = error
            return
        details = str(error) if isinstance(error, InputError) else traceback.format_exc()
        self.get_logger().error(f"The lifecycle transition failed: {details}")
        self._diagnostics.pause(f"The lifecycle transition failed: {error}", DiagnosticLevel.ERROR)
