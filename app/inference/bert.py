"""Compiles a BERT sentence model's float weights into an int8 ONNX graph, from token ids to a unit vector.

Writing the graph out is shorter than patching an exported one, and faster to run: attention is one
operator, and with a single unpadded sequence there is no mask. It also serves models that publish no ONNX.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]

# With all 8 bits, products overflow 16-bit sums on processors without VNNI.
WEIGHT_RANGE = 63
RUNTIME_DOMAIN = "com.microsoft"


def compile_model(source: Path, target: Path) -> None:
    """Reads a Hugging Face model folder. Writes `target`, with its weights in a file beside it."""
    config = json.loads((source / "config.json").read_bytes())
    if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
        raise ValueError(f"it is not a plain BERT model (its type is {config.get('model_type')!r})")
    graph = _Graph(_read_weights(source), config)
    tokens = graph.embeddings("ids", "positions")
    for number in range(config["num_hidden_layers"]):
        tokens = graph.layer(tokens, f"encoder.layer.{number}")
    model = graph.finish(["ids", "positions"], graph.pooled(tokens, first_token_only=_pools_first_token(source)))
    # External weights are memory-mapped, so only the words in use are resident, once for all processes.
    onnx.save(model, target, save_as_external_data=True, location="weights")


class _Graph:
    """Each method appends nodes, and returns the name of their result."""

    def __init__(self, weights: dict[str, Array], config: dict[str, Any]) -> None:
        self._weights = weights
        self._config = config
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def embeddings(self, ids: str, places: str) -> str:
        words, positions, types = (
            self._weights[f"embeddings.{table}_embeddings.weight"] for table in ("word", "position", "token_type")
        )
        tokens = self._op("Cast", self._op("Gather", words.astype(np.float16), ids), to=TensorProto.FLOAT)
        return self._add_and_norm(tokens, self._op("Gather", positions + types[0], places), "embeddings")

    def layer(self, tokens: str, name: str) -> str:
        attended = self._dense(self._attention(tokens, f"{name}.attention.self"), f"{name}.attention.output.dense")
        tokens = self._add_and_norm(attended, tokens, f"{name}.attention.output")
        widened = self._op("Gelu", self._dense(tokens, f"{name}.intermediate.dense"))
        return self._add_and_norm(self._dense(widened, f"{name}.output.dense"), tokens, f"{name}.output")

    def pooled(self, tokens: str, *, first_token_only: bool) -> str:
        if first_token_only:
            tokens = self._op("Gather", tokens, np.array([0]), axis=1)
        return self._op("LpNormalization", self._op("ReduceSum", tokens, np.array([0, 1]), keepdims=0))

    def finish(self, names: list[str], vector: str) -> onnx.ModelProto:
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"]) for name in names]
        outputs = [helper.make_tensor_value_info(vector, TensorProto.FLOAT, [self._config["hidden_size"]])]
        graph = helper.make_graph(self._nodes, "embedder", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def _attention(self, tokens: str, name: str) -> str:
        weight, scale, bias = self._quantized(f"{name}.query", f"{name}.key", f"{name}.value")
        values, value_scale, value_zero = self._node("DynamicQuantizeLinear", tokens, outputs=3)
        no_mask = ""
        inputs = values, weight, bias, value_scale, scale, no_mask, value_zero
        return self._op("QAttention", *inputs, num_heads=self._config["num_attention_heads"], domain=RUNTIME_DOMAIN)

    def _dense(self, tokens: str, name: str) -> str:
        weight, scale, bias = self._quantized(name)
        no_zero_point = ""
        return self._op("DynamicQuantizeMatMul", tokens, weight, scale, no_zero_point, bias, domain=RUNTIME_DOMAIN)

    def _add_and_norm(self, tokens: str, residual: str, name: str) -> str:
        # The fused SkipLayerNormalization is slower than these two.
        gain, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        total = self._op("Add", tokens, residual)
        return self._op("LayerNormalization", total, gain, bias, epsilon=self._config["layer_norm_eps"])

    def _quantized(self, *names: str) -> tuple[Array, Array, Array]:
        """The named dense layers side by side: int8 weights, a scale for each column, and the biases."""
        weight, bias = (np.concatenate([self._weights[f"{n}.{part}"] for n in names]) for part in ("weight", "bias"))
        scale = np.abs(weight).max(axis=1, initial=1e-12) / WEIGHT_RANGE
        return np.round(weight.T / scale).astype(np.int8), scale, bias

    def _op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        return self._node(kind, *inputs, outputs=1, **attributes)[0]

    def _node(self, kind: str, *inputs: str | Array, outputs: int, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [f"{kind}.{len(self._nodes)}.{number}" for number in range(outputs)]
        self._nodes.append(helper.make_node(kind, names, results, **attributes))
        return results

    def _constant(self, value: Array) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant.{len(self._constants)}"))
        return self._constants[-1].name


def _read_weights(source: Path) -> dict[str, Array]:
    if (path := source / "model.safetensors").exists():
        weights = safetensors.numpy.load_file(path)
    else:
        weights = _exported_weights(onnx.load(source / "onnx/model.onnx").graph)
    return {name.removeprefix("bert."): value.astype(np.float32, copy=False) for name, value in weights.items()}


def _exported_weights(graph: onnx.GraphProto) -> dict[str, Array]:
    """An ONNX export transposes dense weights and drops their names. The bias added next still has its own."""
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    factors = {node.output[0]: node.input[1] for node in graph.node if node.op_type == "MatMul"}
    for node in graph.node:
        if node.op_type == "Add" and node.input[0].endswith(".bias") and node.input[1] in factors:
            weights[node.input[0].removesuffix("bias") + "weight"] = weights.pop(factors[node.input[1]]).T
    return weights


def _pools_first_token(source: Path) -> bool:
    path = source / "1_Pooling/config.json"
    return path.exists() and bool(json.loads(path.read_bytes()).get("pooling_mode_cls_token"))
