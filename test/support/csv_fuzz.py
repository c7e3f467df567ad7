"""Generate damaged CSV files for Hypothesis, and bound the resources that a parser uses."""

import time
import tracemalloc
from contextlib import contextmanager

from hypothesis import settings
from hypothesis import strategies as st

FUZZ_SETTINGS = settings(max_examples=60, derandomize=True, deadline=None, database=None)
MAX_CPU_TIME_S = 2.0
MAX_MEMORY_BYTES = 100 * 2**20

EXTREME_CELLS = ["", "-0", "1e308", "1e-320", "1e999", "nan", "1,234", "9" * 400, '"', "..", "/", "a" * 5000, "\0"]


@st.composite
def generate_csv_bytes(draw, header, valid_cells):
    """Return `header` and rows of `valid_cells`, with some cells replaced and some bytes inserted."""
    replacements = st.sampled_from(EXTREME_CELLS) | st.text('a.,;\t"\n\r -e01é\ufeff#\\', max_size=8)
    lines = [header]
    for _ in range(draw(st.integers(1, 3))):
        replaced_cells = draw(st.dictionaries(st.integers(0, len(valid_cells) - 1), replacements, max_size=2))
        lines.append(",".join(replaced_cells.get(index, cell) for index, cell in enumerate(valid_cells)))
    data = "\n".join(lines).encode()
    offset = draw(st.integers(0, len(data)))
    return data[:offset] + draw(st.just(b"") | st.binary(max_size=3)) + data[offset:]


@contextmanager
def limit_resources():
    """Fail if the block exceeds `MAX_CPU_TIME_S` or allocates more than `MAX_MEMORY_BYTES`."""
    start_s = time.thread_time()
    tracemalloc.start()
    try:
        yield
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert time.thread_time() - start_s < MAX_CPU_TIME_S
    assert peak_bytes < MAX_MEMORY_BYTES
