"""The libraries of the `arm` extra. Importing this module raises `InputError` if they are not installed."""

from flow_recognition.errors import InputError

try:
    import coal
    import pinocchio
except ModuleNotFoundError as error:
    raise InputError("planning for an arm needs Pinocchio. In the source directory: pip install '.[arm]'") from error

__all__ = ["coal", "pinocchio"]
