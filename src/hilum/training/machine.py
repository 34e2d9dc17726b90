"""The device, its precision, and the other processes of a distributed run."""

import zlib
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list, gather_object
from torch import Tensor, nn

from hilum.errors import HilumError

T = TypeVar("T")
M = TypeVar("M", bound=nn.Module)


class Machine:
    def __init__(self) -> None:
        # Without cpu=True, Accelerate takes several CPU processes for unrelated runs.
        self.accelerator = Accelerator(cpu=not (torch.cuda.is_available() or torch.mps.is_available()))
        self.device = self.accelerator.device
        self.rank = self.accelerator.process_index
        self.processes = self.accelerator.num_processes
        self.main = self.rank == 0
        self.gpu = self.device.type != "cpu"
        if self.device.type == "cuda":
            self.bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
            torch.backends.cudnn.benchmark = True
        else:
            # Emulated bf16 is slower than fp32.
            self.bf16 = not self.gpu and torch.cpu._is_avx512_bf16_supported()

    def __str__(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            name = "Apple GPU" if self.gpu else f"CPU, {torch.get_num_threads()} threads"
        times = f"{self.processes} × " if self.processes > 1 else ""
        return f"{times}{name}, {'bf16' if self.bf16 else 'fp32'}"

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def place(self, module: M) -> M:
        return module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def tensor(self, pixels: np.ndarray) -> Tensor:
        """uint8 (n, h, w) or (n, c, h, w) to floats in 0..1, (n, c, h, w), on the device."""
        images = torch.from_numpy(pixels).to(self.device).float().div_(255)
        return images[:, None] if images.ndim == 3 else images

    def seed(self, *keys: object) -> None:
        """Make what follows depend on these keys alone, so that a resumed run draws the same numbers."""
        torch.manual_seed(zlib.crc32(repr(keys).encode()))

    def update(self, loss: Tensor, optimizer: torch.optim.Optimizer) -> None:
        """Find the gradient for the optimiser's own parameters, averaged over processes; then step."""
        self.gradients(loss, optimizer)
        optimizer.step()

    def gradients(self, loss: Tensor, optimizer: torch.optim.Optimizer, retain: bool = False) -> None:
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        optimizer.zero_grad()
        # Not Accelerate's own, which would scale the loss as the launcher's settings for fp16 or accumulation say.
        loss.backward(inputs=parameters, retain_graph=retain)
        self.average(p.grad for p in parameters if p.grad is not None)

    def average(self, tensors: Iterable[Tensor]) -> None:
        floats = [t for t in tensors if t.is_floating_point()] if self.processes > 1 else []
        if floats:
            mean = self.accelerator.reduce(torch.cat([t.reshape(-1) for t in floats]), "mean")
            for tensor, part in zip(floats, mean.split([t.numel() for t in floats]), strict=True):
                tensor.copy_(part.view(tensor.shape))

    def mine(self, batch: np.ndarray) -> np.ndarray:
        """This process's part of a batch. The whole batch is the same however many share it."""
        return np.resize(batch, max(len(batch), 2 * self.processes))[self.rank :: self.processes]

    def gather(self, parts: list[T]) -> list[T]:
        return gather_object(parts) if self.processes > 1 else parts

    def once(self, work: Callable[[], T]) -> T:
        """Do something in the main process only, and give every process its result or its refusal."""
        if self.processes == 1:
            return work()
        try:
            outcome = work() if self.main else None
        except HilumError as error:
            outcome = error  # type: ignore[assignment]
        (result,) = broadcast_object_list([outcome])
        if isinstance(result, HilumError):
            raise result
        return result


def as_bytes(images: Tensor) -> np.ndarray:
    """Floats in 0..1 back to uint8, on the CPU."""
    return images.mul(255).round().byte().cpu().numpy()


@cache
def this_machine() -> Machine:
    return Machine()
