"""PyTorch's side of the comparison of training. The Go command beside it runs this.

record FOLDER MODEL THREADS STEPS   export the model; save batches, gradients and losses
verify FOLDER MODEL THREADS         run trained.onnx in ONNX Runtime; print its largest error
serve FOLDER MODEL THREADS          for each line of input, train a while and print the seconds a step
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

BATCHES = 4
TURN = 0.2  # the least seconds that are timed at once

Batch = dict[str, Tensor]  # the model's inputs in order, and then "target"


def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out")
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            convolution(inputs, width, 1),
            nn.ReLU(inplace=True),
            convolution(width, width, 3, stride),
            nn.ReLU(inplace=True),
            convolution(width, 4 * width, 1),
        )
        self.shortcut = nn.Identity() if inputs == 4 * width else convolution(inputs, 4 * width, 1, stride)
        self.activation = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.branch(x).add_(self.shortcut(x)))


def resnet50() -> nn.Module:
    layers: list[nn.Module] = [convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    inputs = 64
    for width, blocks, stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
        for block in range(blocks):
            layers.append(Bottleneck(inputs, width, stride if block == 0 else 1))
            inputs = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))


def smoothed(net: nn.Module) -> nn.Module:
    """Takes out the kinks, at which the last bit of a result decides a whole gradient."""
    for name, child in net.named_children():
        if isinstance(child, nn.ReLU):
            setattr(net, name, nn.SiLU())
        elif isinstance(child, nn.MaxPool2d):
            setattr(net, name, nn.AvgPool2d(3, 2, 1))
        smoothed(child)
    return net


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.size = heads, width // heads
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width, 1e-12), nn.LayerNorm(width, 1e-12)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        heads = (x.size(0), x.size(1), self.heads, self.size)
        q, k, v = (project(x).view(heads).transpose(1, 2) for project in (self.query, self.key, self.value))
        if x.dtype == torch.float64:  # the exporter refuses the fused form
            attended = (q @ k.transpose(2, 3) / self.size**0.5 + mask).softmax(3) @ v
        else:
            attended = functional.scaled_dot_product_attention(q, k, v, mask)
        x = self.first_norm(self.mix(attended.transpose(1, 2).flatten(2)) + x)
        return self.second_norm(self.feed(x) + x)


class MiniLM(nn.Module):
    """BERT with 6 layers of 384, and a classifier on its first token."""

    def __init__(self, width: int = 384) -> None:
        super().__init__()
        self.words, self.places, self.kinds = (nn.Embedding(count, width) for count in (30522, 512, 2))
        self.norm = nn.LayerNorm(width, 1e-12)
        self.layers = nn.ModuleList(EncoderLayer(width, 12) for _ in range(6))
        self.classifier = nn.Linear(width, 4)
        for weight in self.parameters():
            if weight.dim() == 2:
                nn.init.normal_(weight, std=0.02)

    def forward(self, ids: Tensor, present: Tensor, kinds: Tensor) -> Tensor:
        x = self.norm(self.words(ids) + self.kinds(kinds) + self.places(torch.arange(ids.size(1))))
        mask = (1 - present[:, None, None, :].to(x.dtype)) * torch.finfo(torch.float32).min
        for layer in self.layers:
            x = layer(x, mask)
        return self.classifier(x[:, 0])


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 10), nn.Softmax(1))


def features(batch: int = 64) -> Batch:
    x = torch.randn(batch, 64)
    return {"features": x, "target": functional.one_hot(x[:, :10].argmax(1), 10).float()}


def images(batch: int = 8) -> Batch:
    return {"image": torch.randn(batch, 3, 224, 224), "target": torch.randint(1000, (batch,))}


def tokens(batch: int = 16, length: int = 128) -> Batch:
    ids = torch.randint(1000, 30000, (batch, length))
    present = torch.arange(length) < torch.randint(length // 2, length + 1, (batch, 1))
    return {"ids": ids, "present": present.long(), "kinds": ids % 2, "target": torch.randint(4, (batch,))}


@dataclass
class Task:
    make: Callable[[], nn.Module]
    draw: Callable[[], Batch]
    rate: float
    batch_statistics: bool = False  # otherwise batch normalisation keeps its running ones


TASKS = {
    "mlp": Task(mlp, features, 1e-3),
    "resnet50": Task(resnet50, images, 1e-5),
    "resnet50_batch_statistics": Task(resnet50, images, 1e-5, batch_statistics=True),
    "resnet50_smooth": Task(lambda: smoothed(resnet50()), images, 1e-5),
    "minilm": Task(MiniLM, tokens, 2e-5),
}


def build(task: Task) -> tuple[nn.Module, list[Batch]]:
    """Returns a seeded model and its data, channels last where that is faster."""
    torch.manual_seed(0)
    net, batches = task.make(), [task.draw() for _ in range(BATCHES)]
    with torch.no_grad():
        # Scales of 1 and biases of 0 would hide a missing term.
        for weight in net.parameters():
            if weight.dim() == 1:
                weight.add_(0.1 * torch.randn_like(weight))
        # As in a trained network, a residual branch is a small correction, and statistics fit the data.
        for module in net.modules():
            if isinstance(module, Bottleneck):
                module.get_parameter("branch.4.1.weight").mul_(0.2)
        norms = [module for module in net.modules() if isinstance(module, nn.BatchNorm2d)]
        if norms:
            net.to(memory_format=torch.channels_last)
            for batch in batches:
                batch["image"] = batch["image"].contiguous(memory_format=torch.channels_last)
            for norm in norms:
                norm.momentum = 1.0
            net(batches[0]["image"])
            for norm in norms:
                norm.momentum = 0.1
    return net.train(task.batch_statistics), batches


def loss_of(net: nn.Module, batch: Batch) -> Tensor:
    *inputs, target = batch.values()
    criterion = functional.mse_loss if target.is_floating_point() else functional.cross_entropy
    return criterion(net(*inputs), target)


def train(net: nn.Module, batches: list[Batch], rate: float) -> Iterator[float]:
    optimizer = torch.optim.AdamW(net.parameters(), lr=rate, weight_decay=0.01, fused=True)
    for batch in cycle(batches):
        optimizer.zero_grad()
        loss = loss_of(net, batch)
        loss.backward()
        optimizer.step()
        yield loss.item()


def save(folder: Path, tensors: dict[str, Tensor]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in tensors.items():
        np.save(folder / f"{name}.npy", value.contiguous().numpy())


def gradients(net: nn.Module, batch: Batch) -> dict[str, Tensor]:
    weights = dict(net.named_parameters())
    return dict(zip(weights, torch.autograd.grad(loss_of(net, batch), list(weights.values())), strict=True))


def export(net: nn.Module, batch: Batch, file: Path) -> None:
    *names, _ = batch
    axes = {name: {0: "batch", 1: "length"} if len(names) > 1 else {0: "batch"} for name in names}
    torch.onnx.export(
        net,
        tuple(batch[name] for name in names),
        str(file),
        input_names=names,
        output_names=["output"],
        dynamic_axes=axes,
        opset_version=14,
        do_constant_folding=False,  # it would merge and rename weights
        training=torch.onnx.TrainingMode.PRESERVE,
        dynamo=False,
    )


def record(folder: Path, task: Task, steps: int) -> None:
    net, batches = build(task)
    for index, batch in enumerate(batches):
        save(folder / f"batch{index}", batch)
    for dtype in "float32", "float64":
        net.to(getattr(torch, dtype))
        batch = {name: x.to(getattr(torch, dtype)) if x.is_floating_point() else x for name, x in batches[0].items()}
        export(net, batch, folder / f"{dtype}.onnx")
        save(folder / f"{dtype}_batch", batch)
        save(folder / f"{dtype}_gradients", gradients(net, batch))
    losses = list(islice(train(net.float(), batches, task.rate), steps))
    save(folder, {"rate": torch.tensor(task.rate, dtype=torch.float64), "losses": torch.tensor(losses)})


def verify(folder: Path) -> None:
    # These are imported here, so that a timed process does not hold them.
    import onnxruntime
    from onnx.checker import check_model

    check_model(folder / "trained.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "trained.onnx")
    feed = {value.name: np.load(folder / "batch0" / f"{value.name}.npy") for value in session.get_inputs()}
    (got,), want = session.run(["output"], feed), np.load(folder / "trained_output.npy")
    print(np.abs(got - want).max() / np.abs(want).max())


def serve(task: Task) -> None:
    torch.optim.AdamW([torch.zeros(1)])  # it imports more, which should count among the libraries
    print(0, flush=True)
    steps = None
    for _ in sys.stdin:
        steps = steps or train(*build(task), task.rate)
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < TURN:
            next(steps)
            count += 1
        print((time.perf_counter() - start) / count, flush=True)


def main(verb: str, folder: str, model: str, threads: str, steps: str = "0") -> None:
    if model not in TASKS:
        sys.exit(f"the model is {model!r}, want one of {', '.join(TASKS)}")
    warnings.simplefilter("ignore")
    torch.set_num_threads(int(threads))
    if verb == "record":
        record(Path(folder), TASKS[model], int(steps))
    elif verb == "verify":
        verify(Path(folder))
    else:
        serve(TASKS[model])


if __name__ == "__main__":
    main(*sys.argv[1:])
