"""The device, its precision, and the other processes of a distributed run."""

import atexit
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from functools import cache
from typing import TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import InitProcessGroupKwargs, broadcast_object_list, gather_object
from torch import Tensor, nn

from hilum.errors import HilumError
from hilum.nets.portable import memory_format
from hilum.progress import log
from hilum.words import count

T = TypeVar("T")
M = TypeVar("M", bound=nn.Module)

# The other processes wait while the first one scores or writes a report, which can outlast NCCL's ten minutes.
# A process that dies is noticed by the launcher, which does not depend on this.
PROCESS_GROUP_TIMEOUT = timedelta(days=1)
FEWEST_ROWS_A_PROCESS = 2  # batch norm needs two
# What CUDA, its libraries and Apple's backend say when the GPU's memory is full. Only some raise OutOfMemoryError.
OUT_OF_MEMORY = re.compile(r"(CUDA|HIP|MPS).*out of memory|(CUBLAS|CUDNN)_STATUS_\w*ALLOC\w*_FAILED")
NO_KERNELS = "no kernel image is available"


class Machine:
    def __init__(self) -> None:
        # Without cpu=True, Accelerate takes several CPU processes for unrelated runs.
        self.accelerator = Accelerator(
            cpu=not should_use_gpu(), kwargs_handlers=[InitProcessGroupKwargs(timeout=PROCESS_GROUP_TIMEOUT)]
        )
        self.device = self.accelerator.device
        self.rank = self.accelerator.process_index
        self.processes = self.accelerator.num_processes
        self.main = self.rank == 0
        self.gpu = self.device.type != "cpu"
        if self.processes > 1 and not self.gpu:
            # Gloo's threads must end before Python does. One that still holds a tensor would abort the process.
            atexit.register(self.accelerator.state.destroy_process_group)
        # Only native bf16 is used, since emulated bf16 is slower than fp32.
        if self.device.type == "cuda":
            self.bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
            torch.backends.cudnn.benchmark = True
        else:
            self.bf16 = not self.gpu and torch.cpu._is_avx512_bf16_supported()

    def __str__(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            name = "Apple GPU" if self.gpu else f"CPU, {count(torch.get_num_threads(), 'thread')}"
        times = f"{self.processes} × " if self.processes > 1 else ""
        return f"{times}{name}, {'bf16' if self.bf16 else 'fp32'}"

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16) if self.bf16 else nullcontext()

    def place(self, module: M) -> M:
        """Move a network to the device, in the memory layout that is fastest there."""
        return module.to(self.device, memory_format=memory_format(self.device))  # type: ignore[call-overload]

    def tensor(self, pixels: np.ndarray) -> Tensor:
        """uint8 (n, h, w) or (n, c, h, w) to floats in 0..1, (n, c, h, w), on the device."""
        images = torch.from_numpy(pixels).to(self.device).float().div_(255)
        return images[:, None] if images.ndim == 3 else images

    def seed(self, *keys: object) -> None:
        """Make what follows depend on these keys alone, so that a resumed run draws the same numbers."""
        torch.manual_seed(zlib.crc32(repr(keys).encode()))

    def update(self, loss: Tensor, optimizer: torch.optim.Optimizer) -> None:
        """Find the gradients, then take the optimiser's step."""
        self.gradients(loss, optimizer)
        optimizer.step()

    def gradients(self, loss: Tensor, optimizer: torch.optim.Optimizer, retain: bool = False) -> None:
        """Find the gradients of the optimiser's own parameters, averaged over the processes."""
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        optimizer.zero_grad()
        # Accelerate's `backward` is avoided: it scales the loss by the launcher's settings for fp16 and accumulation.
        loss.backward(inputs=parameters, retain_graph=retain)
        self.average(parameter.grad for parameter in parameters if parameter.grad is not None)

    def average(self, tensors: Iterable[Tensor]) -> None:
        """Replace each floating-point tensor by its mean over the processes, in one exchange."""
        if self.processes == 1:
            return
        floats = [tensor for tensor in tensors if tensor.is_floating_point()]
        if not floats:
            return
        joined = torch.cat([tensor.reshape(-1) for tensor in floats])
        means = self.accelerator.reduce(joined, "mean").split([tensor.numel() for tensor in floats])
        for tensor, mean in zip(floats, means, strict=True):
            tensor.copy_(mean.view(tensor.shape))

    def mine(self, batch: np.ndarray) -> np.ndarray:
        """This process's part of a batch. A batch that is too small to share is repeated."""
        padded = np.resize(batch, max(len(batch), FEWEST_ROWS_A_PROCESS * self.processes))
        return padded[self.rank :: self.processes]

    def gather(self, parts: list[T]) -> list[T]:
        """Every process's list, joined."""
        return gather_object(parts) if self.processes > 1 else parts

    def once(self, work: Callable[[], T]) -> T:
        """Do something in the main process only, and give every process its result or its HilumError."""
        if self.processes == 1:
            return work()
        outcome: T | HilumError | None = None
        if self.main:
            try:
                outcome = work()
            except HilumError as error:
                outcome = error
        (result,) = broadcast_object_list([outcome])
        if isinstance(result, HilumError):
            raise result
        return result


@cache
def this_machine() -> Machine:
    return Machine()


def should_use_gpu() -> bool:
    """Whether there is a GPU that torch can use, and `HILUM_DEVICE` does not ask for the processor."""
    asked = os.environ.get("HILUM_DEVICE", "").strip().lower() or "auto"
    if asked not in ("auto", "cpu"):
        raise HilumError(f"HILUM_DEVICE is '{asked}'; set it to cpu or auto, or choose GPUs with CUDA_VISIBLE_DEVICES.")
    if asked == "cpu":
        return False
    if not torch.cuda.is_available():
        return torch.mps.is_available()
    # Each process looks at all the cards that the run will use here, so that they all decide alike.
    cards = min(int(os.environ.get("LOCAL_WORLD_SIZE", "1")), torch.cuda.device_count())
    for card in range(cards):
        if is_too_old(torch.cuda.get_device_capability(card), torch.cuda.get_arch_list()):
            log.warning(
                "This build of torch is too new for the %s, so the processor is used; "
                "to use the card, install a build of torch for an older CUDA.",
                torch.cuda.get_device_name(card),
            )
            return False
    return True


def is_too_old(capability: tuple[int, int], architectures: list[str]) -> bool:
    """Whether a card precedes all that torch was compiled for. Capability (7, 5) is written sm_75 or compute_75."""
    matches = (re.match(r"(?:sm|compute)_(\d+)", name) for name in architectures)
    compiled = [divmod(int(match[1]), 10) for match in matches if match]
    return bool(compiled) and capability < min(compiled)


@contextmanager
def explaining_device_errors() -> Iterator[None]:
    """Turn a full or unsupported GPU's error into one that says what to do."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or OUT_OF_MEMORY.search(str(error)):
            raise HilumError(
                "The GPU ran out of memory; lower fit.batch, gan.batch or image.size with --set, choose a smaller "
                "backbone, close other programs that use the GPU, or set HILUM_DEVICE=cpu to use the processor."
            ) from error
        if NO_KERNELS in str(error):
            raise HilumError(
                "This build of torch does not support the GPU; install one that does, "
                "or set HILUM_DEVICE=cpu to use the processor."
            ) from error
        raise


def as_bytes(images: Tensor) -> np.ndarray:
    """Floats in 0..1 back to uint8, on the CPU."""
    return images.mul(255).round().byte().cpu().numpy()
