"""The timed models in PyTorch: published architectures with seeded weights, and their export."""

import copy
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

Feed = dict[str, np.ndarray]
SEQUENCE = {0: "batch", 1: "sequence"}


class Network(torch.nn.Module):
    """A model whose forward takes and gives what its ONNX file does."""

    net: Any
    outputs: list[str]
    axes: dict[str, dict[int, str]]
    feedback: dict[str, str]

    def steps(self, batch: int, dtype: str) -> list[Feed]:
        """The inputs of one run, or those of a prompt and of the tokens that follow it."""
        raise NotImplementedError

    def sample(self, dtype: str) -> Feed:
        return self.steps(2, dtype)[0]

    def step(self, inputs: list[torch.Tensor], state: Any) -> tuple[torch.Tensor, Any]:
        return self(*inputs), None

    def quicken(self, dtype: str) -> None:
        """Makes the choices that a user of eager PyTorch would make for speed."""
        self.net.set_attn_implementation("sdpa")


class ResNet(Network):
    def __init__(self, tiny: bool) -> None:
        from torchvision.models import resnet

        super().__init__()
        self.net = resnet.ResNet(resnet.Bottleneck, [1, 1, 1, 1], width_per_group=4) if tiny else resnet.resnet50()
        self.side = 32 if tiny else 224
        self.outputs, self.axes, self.feedback = ["logits"], {"image": {0: "batch"}, "logits": {0: "batch"}}, {}

    def steps(self, batch: int, dtype: str) -> list[Feed]:
        return [{"image": np.random.default_rng(0).standard_normal((batch, 3, self.side, self.side)).astype(dtype)}]

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.net(image)

    def quicken(self, dtype: str) -> None:
        if dtype == "float16":  # tensor cores want it so
            self.net.to(memory_format=torch.channels_last)


class Bert(Network):
    def __init__(self, tiny: bool) -> None:
        import transformers

        super().__init__()
        sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128} if tiny else {}
        self.net = transformers.BertModel(transformers.BertConfig(attn_implementation="eager", **sizes), add_pooling_layer=False)
        self.length = 24 if tiny else 128
        self.outputs, self.axes, self.feedback = ["states"], dict.fromkeys(["ids", "mask", "types", "states"], SEQUENCE), {}

    def steps(self, batch: int, dtype: str) -> list[Feed]:
        ids = np.random.default_rng(0).integers(1000, 30000, (batch, self.length))
        lengths = self.length - np.arange(batch) % (self.length // 4)
        return [{"ids": ids, "mask": (np.arange(self.length) < lengths[:, None]).astype(np.int64), "types": ids % 2}]

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        return self.net(input_ids=ids, attention_mask=mask, token_type_ids=types).last_hidden_state


class Decoder(Network):
    """SmolLM-135M. It gives the logits of the last token, and is timed on the 16 steps after a prompt of 112."""

    def __init__(self, tiny: bool) -> None:
        import transformers

        super().__init__()
        vocabulary, hidden, inner, layers = (500, 72, 128, 2) if tiny else (49152, 576, 1536, 30)
        self.net = transformers.LlamaForCausalLM(transformers.LlamaConfig(
            vocab_size=vocabulary, hidden_size=hidden, intermediate_size=inner, num_hidden_layers=layers,
            num_attention_heads=9, num_key_value_heads=3, tie_word_embeddings=True, attn_implementation="eager"))
        self.prompt, self.tokens = (20, 3) if tiny else (112, 16)
        self.feedback = {f"present.{layer}.{part}": f"past.{layer}.{part}" for layer in range(layers) for part in ("key", "value")}
        self.outputs = ["logits", *self.feedback]
        self.axes = {"ids": SEQUENCE, "positions": SEQUENCE, "mask": {0: "batch", 1: "total"}, "logits": {0: "batch"}}
        for present, past in self.feedback.items():
            self.axes |= {past: {0: "batch", 2: "past"}, present: {0: "batch", 2: "total"}}

    def feed(self, batch: int, start: int, end: int) -> Feed:
        return {"ids": np.random.default_rng(end).integers(0, self.net.config.vocab_size, (batch, end - start)),
                "mask": np.ones((batch, end), np.int64), "positions": np.tile(np.arange(start, end), (batch, 1))}

    def steps(self, batch: int, dtype: str) -> list[Feed]:
        return [self.feed(batch, 0, self.prompt), *(self.feed(batch, at, at + 1) for at in range(self.prompt, self.prompt + self.tokens))]

    def sample(self, dtype: str) -> Feed:
        dims = (2, self.net.config.num_key_value_heads, 4, self.net.config.head_dim)
        return self.feed(2, 4, 9) | {past: np.zeros(dims, dtype) for past in self.feedback.values()}

    def step(self, inputs: list[torch.Tensor], state: Any) -> tuple[torch.Tensor, Any]:
        ids, mask, positions = inputs
        out = self.net(input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=state, use_cache=True, logits_to_keep=1)
        return out.logits, out.past_key_values

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        import transformers

        cache = transformers.DynamicCache()
        for layer, (key, value) in enumerate(zip(inputs[3::2], inputs[4::2])):
            cache.update(key, value, layer)
        logits, cache = self.step(list(inputs[:3]), cache)
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def make(name: str, tiny: bool) -> Network:
    torch.manual_seed(0)
    network = {"resnet50": ResNet, "bert": Bert, "decoder": Decoder}[name](tiny).eval().requires_grad_(False)
    for key, values in network.named_parameters():
        # Fresh scales are 1 and biases 0, which would hide a term that is left out.
        if values.dim() == 1 and key.endswith("bias"):
            values.normal_(0, 0.05)
        elif values.dim() == 1:
            values.uniform_(0.5, 1)
    return network


def narrowed(network: Network) -> Network:
    """A copy in float16. Rotary frequencies stay in float32, as they do when transformers loads such a model."""
    half = copy.deepcopy(network).half()
    for key, values in network.named_buffers():
        if key.endswith("inv_freq"):
            owner, _, name = key.rpartition(".")
            setattr(half.get_submodule(owner), name, values.clone())
    return half


def export(network: Network, dtype: str, path: Path) -> None:
    if path.exists():
        return
    sample, partial = network.sample(dtype), path.with_suffix(".partial")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, tuple(map(torch.from_numpy, sample.values())), str(partial), input_names=list(sample),
                          output_names=network.outputs, dynamic_axes=network.axes, opset_version=17, dynamo=False)
    partial.rename(path)
