"""The U-Net's convolution, vectorized for whichever SIMD instructions the processor has.

BLAS needs every neighbourhood copied out first (im2col), and is slow with so few output channels. Numba does not keep a
tile of accumulators in registers by itself, so the innermost loop is emitted as LLVM IR. No inference library serves
instead: `cv2.dnn` is slower and in OpenCV 4.6 cannot load a network of variable size, and ONNX Runtime has no build for
Python 3.15.
"""

# Numba's code generator is not annotated.
# mypy: disable-error-code="attr-defined, call-arg, no-untyped-call"
from typing import Any

import numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.core.cgutils import ir
from numba.extending import intrinsic

from flow_recognition.common.array_types import Float32Array

# A tile of this many output channels by this many cells is accumulated at once. It fits the registers of AVX2 and NEON.
VECTOR_LANE_COUNT = 16
_TILE_CELL_COUNT = 6


@njit(cache=True, nogil=True, error_model="numpy")
def convolve_image(image: Float32Array, matrix: Float32Array, min_output: np.float32) -> Float32Array:
    """Return the zero-padded 1x1 or 3x3 convolution of `image`, shape (rows, columns, outputs).

    Args:
        image: Contiguous, shape (rows, columns, channels).
        matrix: One row of weights for each input of the neighbourhood, then one row of biases. Its column count, the
            number of outputs, is a multiple of `VECTOR_LANE_COUNT`.
        min_output: The lower bound of the outputs: 0 for a ReLU, -inf for none.
    """
    row_count, column_count, channel_count = image.shape
    output_count = matrix.shape[1]
    kernel_size = 1 if len(matrix) - 1 == channel_count else 3
    row_stride = (column_count + kernel_size - 1) * channel_count

    padded = image.ravel()
    if kernel_size == 3:
        padded = np.zeros((row_count + 2) * row_stride, np.float32)
        for row in range(row_count):
            source_row = image[row].ravel()
            target_row = padded[(row + 1) * row_stride + channel_count :]
            for index in range(len(source_row)):  # Assigning a slice is several times slower in Numba.
                target_row[index] = source_row[index]

    # Both arrays have room for a last tile that extends beyond the last cell.
    cell_count = row_count * column_count
    result = np.empty((cell_count + _TILE_CELL_COUNT, output_count), np.float32)
    cell_offsets = np.zeros(cell_count + _TILE_CELL_COUNT, np.intp)
    for row in range(row_count):
        for column in range(column_count):
            cell_offsets[row * column_count + column] = row * row_stride + column * channel_count

    for first_cell in range(0, cell_count, _TILE_CELL_COUNT):
        for first_output in range(0, output_count, VECTOR_LANE_COUNT):
            _compute_tile(
                (padded, cell_offsets, matrix, result),
                (first_cell, first_output, kernel_size, kernel_size * channel_count, row_stride),
                min_output,
            )
    return result[:cell_count].reshape(row_count, column_count, output_count)


@intrinsic
def _compute_tile(_typing_context: Any, array_types: Any, index_types: Any, min_output_type: Any) -> Any:
    """Write one tile of `result`. A cell's neighbourhood is `kernel_size` runs of `run_length` contiguous inputs."""

    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        arrays, indices, min_output = arguments
        padded, cell_offsets, matrix, result = (
            context.make_array(array_type)(context, builder, builder.extract_value(arrays, index))
            for index, array_type in enumerate(array_types)
        )
        first_cell, first_output, kernel_size, run_length, row_stride = cgutils.unpack_tuple(builder, indices)
        vector_type = ir.VectorType(ir.FloatType(), VECTOR_LANE_COUNT)
        output_count = builder.extract_value(matrix.shape, 1)

        def get_vector_pointer(array: Any, row: Any) -> Any:
            """Return the address of `array[row, first_output]` as a pointer to a vector."""
            offset = builder.add(builder.mul(row, output_count), first_output)
            return builder.bitcast(builder.gep(array.data, [offset]), vector_type.as_pointer())

        def broadcast_scalar(scalar: Any) -> Any:
            vector = builder.insert_element(vector_type(ir.Undefined), scalar, ir.IntType(32)(0))
            return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), VECTOR_LANE_COUNT)(None))

        cells = [builder.add(first_cell, first_cell.type(index)) for index in range(_TILE_CELL_COUNT)]
        offsets = [builder.load(builder.gep(cell_offsets.data, [cell])) for cell in cells]
        neighbourhoods = [builder.gep(padded.data, [offset]) for offset in offsets]

        biases = builder.load(get_vector_pointer(matrix, builder.mul(kernel_size, run_length)), align=4)
        accumulators = [cgutils.alloca_once_value(builder, biases) for _ in cells]
        with cgutils.for_range(builder, kernel_size) as run, cgutils.for_range(builder, run_length) as element:
            weight_row = builder.add(builder.mul(run.index, run_length), element.index)
            weights = builder.load(get_vector_pointer(matrix, weight_row), align=4)
            input_offset = builder.add(builder.mul(run.index, row_stride), element.index)
            for neighbourhood, accumulator in zip(neighbourhoods, accumulators, strict=True):
                value = broadcast_scalar(builder.load(builder.gep(neighbourhood, [input_offset])))
                product = builder.fmul(value, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(accumulator), product, flags=["contract"]), accumulator)

        lower_bound = broadcast_scalar(min_output)
        for cell, accumulator in zip(cells, accumulators, strict=True):
            total = builder.load(accumulator)
            clamped = builder.select(builder.fcmp_ordered(">", total, lower_bound), total, lower_bound)
            builder.store(clamped, get_vector_pointer(result, cell), align=4)

    return types.void(array_types, index_types, min_output_type), generate_code
