"""Small real ONNX networks, and pictures in which their right answers are known.

An animal is a dark spot, its `body`, and a light one, its `head`, on mid-grey. A network's two maps
are the picture's own darkness and lightness, sampled at the pixels on which its cells lie.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

GREY, CONTRAST, SIGMA_PX = 128, 120, 5.0
KEYPOINTS = {"keypoints": ["body", "head"], "body": ["body"], "eyes": ["head"]}


def picture(size_px, bodies_px, heads_px, sigma_px=SIGMA_PX):
    rows, columns = np.ogrid[: size_px[1], : size_px[0]]
    levels = np.full(size_px[::-1], float(GREY))
    for sign, spots in ((-1, bodies_px), (1, heads_px)):
        for x, y in spots:
            bell = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma_px**2))
            levels += sign * CONTRAST * bell
    return levels.round().clip(0, 255).astype(np.uint8)


def save(path, nodes, inputs, outputs, constants, metadata=None):
    graph = helper.make_graph(
        nodes,
        "test",
        inputs,
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def heat_map_network(
    path,
    *,
    stride=4,
    first_px=0,
    levels=(0, 255),
    channels=1,
    channels_first=True,
    size=("height", "width"),
    kind=TensorProto.FLOAT,
    log_odds=False,
    constant=None,
):
    """It expects (level - levels[0]) / levels[1] in its last channel.

    Cell 0 lies on the pixel `first_px`. `constant` gives each channel of a second output.
    """
    gains = np.array([-1, 1]) / CONTRAST * (10 if log_odds else 1)
    weights = np.zeros((2, channels, stride, stride), np.float32)
    weights[:, -1, first_px, first_px] = gains * levels[1]
    constants = {"w": weights, "b": np.float32(gains * (levels[0] - GREY) - 5 * log_odds)}
    inward, outward = ([0, 1, 2, 3],) * 2 if channels_first else ([0, 3, 1, 2], [0, 2, 3, 1])
    nodes = [
        helper.make_node("Cast", ["image"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["floats"], ["planes"], perm=inward),
        helper.make_node("Conv", ["planes", "w", "b"], ["cells"], strides=[stride] * 2),
        helper.make_node("Transpose", ["cells"], ["maps"], perm=outward),
    ]
    if constant is not None:
        constants["zero"] = np.zeros((len(constant), 2, 1, 1), np.float32)
        constants["each"] = np.float32(constant)
        nodes += [
            helper.make_node("Conv", ["cells", "zero", "each"], ["flat"]),
            helper.make_node("Transpose", ["flat"], ["second"], perm=outward),
        ]
    shape = ["batch", channels, *size] if channels_first else ["batch", *size, channels]
    outputs = ["maps"] if constant is None else ["second", "maps"]
    image = helper.make_tensor_value_info("image", kind, shape)
    return save(path, nodes, [image], outputs, constants)
