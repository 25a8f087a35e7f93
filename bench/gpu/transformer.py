"""Trains a small transformer on random data, and prints the median time of a step.

It is small on purpose: launches bound it, so a profiler's cost shows in full.
"""

import json
import statistics
import sys
import time

import torch

LAYERS, WIDTH, HEADS, BATCH, LENGTH = 4, 256, 4, 8, 128


def new_layer() -> torch.nn.ModuleDict:
    return torch.nn.ModuleDict({
        "norm": torch.nn.LayerNorm(WIDTH),
        "attention": torch.nn.MultiheadAttention(WIDTH, HEADS, batch_first=True),
        "feed": torch.nn.Sequential(torch.nn.LayerNorm(WIDTH), torch.nn.Linear(WIDTH, 4 * WIDTH),
                                    torch.nn.GELU(), torch.nn.Linear(4 * WIDTH, WIDTH))})


def forward(layers: torch.nn.ModuleList, x: torch.Tensor) -> torch.Tensor:
    for layer in layers:
        normed = layer["norm"](x)
        with torch.cuda.nvtx.range("attention"):
            attended, _ = layer["attention"](normed, normed, normed, need_weights=False)
        x = x + attended
        x = x + layer["feed"](x)
    return x


def main() -> None:
    torch.manual_seed(0)
    layers = torch.nn.ModuleList(new_layer() for _ in range(LAYERS)).cuda()
    optimizer = torch.optim.Adam(layers.parameters())
    data = torch.randn(BATCH, LENGTH, WIDTH, device="cuda")
    times = []
    for _ in range(int(sys.argv[1])):
        start = time.perf_counter()
        optimizer.zero_grad()
        forward(layers, data).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    print(json.dumps({"step_ms": 1000 * statistics.median(times)}))


if __name__ == "__main__":
    main()
