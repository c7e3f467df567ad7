"""The settings of batch processing."""

from dataclasses import dataclass

from flow_recognition.settings.declaration import Settings, declare_setting


@dataclass(frozen=True)
class WorkSettings(Settings):
    """Parallel and distributed processing of files. The results do not depend on these settings."""

    jobs: int = declare_setting(
        0, "Maximum number of files processed in parallel on this machine; 0 uses one per core, up to 8.", "", (0, 256)
    )
    cluster: str = declare_setting(
        "", "Dask scheduler, as tcp://HOST:PORT, whose workers process the files instead of this machine.", "address"
    )
