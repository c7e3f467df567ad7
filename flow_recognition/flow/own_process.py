"""The entry point of ``dask worker --preload flow_recognition.flow.own_process``."""

from flow_recognition.runtime.process_tuning import configure_process


def dask_setup(_worker: object) -> None:
    """Configure a Dask worker as the package's processes are configured. This overrides Dask's malloc settings."""
    configure_process()
