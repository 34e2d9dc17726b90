"""Build the one-node graph with which Hilum asks a processor whether its int8 products overflow."""

import onnx

from hilum.anatomy.graph import OVERFLOW

TEXT = """
<ir_version: 8, opset_import: ["" : 17]>
overflow (uint8[8, 64] levels, int8[64, 16] weights) => (int32[8, 16] sums) { sums = MatMulInteger(levels, weights) }
"""
onnx.save(onnx.parser.parse_model(TEXT), OVERFLOW)
