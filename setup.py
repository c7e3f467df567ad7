from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "flow_recognition"
NODES = ["camera_node", "flow_node", "recognizer_node", "recorder_node", "sim_rig_node", "tracker_node", "trainer_node"]
SHARED = {
    "config": "config",
    "examples": "examples",
    "launch": "launch",
    "launch/parts": "launch/parts",
    "rigs": f"{PACKAGE}/teaching/rigs",
}

setup(
    name=PACKAGE,
    version="0.1.0",
    description="Recognize motion events and objects from optical flow, in ROS 2, the command line or Python.",
    license="Apache-2.0",
    maintainer="flow_recognition maintainers",
    maintainer_email="maintainers@example.org",
    python_requires=">=3.12",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={PACKAGE: ["py.typed", "**/*.npz", "events/training/*.mp4", "ros/*.xml", "teaching/rigs/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        *((f"share/{PACKAGE}/{to}", sorted(map(str, Path(folder).glob("*.*")))) for to, folder in SHARED.items()),
    ],
    install_requires=[
        "av>=19",
        "cloudpickle>=3",
        "filelock>=3.13",
        "loky>=3.4",
        "matplotlib>=3.6",
        "mcap>=1.1",
        "numba>=0.59",
        "numpy>=1.26",
        "opencv-python-headless>=4.6",
        "pebble>=5.1",
        "pillow>=10.2",
        "pyyaml>=6",
        "rich>=13",
        "rosbags>=0.11",
        "scipy>=1.11",
        "threadpoolctl>=3.1",
        "typer>=0.16",
        "zstandard>=0.22",
    ],
    extras_require={
        "arm": ["pin>=3.4"],
        "sim": ["charset-normalizer", "mujoco>=3.3", "trimesh>=4.7"],  # The first lets trimesh read Latin-1 files.
        "dask": ["distributed>=2024.8"],
        "bench": ["timm", "torch", "transformers"],  # To compare against, and to train the shipped weights.
        "test": ["hypothesis", "py_trees>=2.2", "pytest>=7", "pytest-xdist>=3.2"],
    },
    entry_points={
        "console_scripts": [
            f"flow-recognition = {PACKAGE}.cli.main:main",
            *(f"{node} = {PACKAGE}.ros.entry:{node}" for node in NODES),
        ]
    },
)
