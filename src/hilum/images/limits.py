"""How large an input may be. All are well above real radiographs, and are checked before decoding."""

from hilum.errors import Unreadable

MIN_SIDE = 16
MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 500_000_000
MAX_ZIP_BYTES = 200_000_000_000
MAX_ZIP_RATIO = 200  # of unpacked to packed size, once the unpacked size passes MAX_FILE_BYTES

TOO_MANY_PIXELS = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
OUT_OF_MEMORY = "the machine ran out of memory while reading it; close other programs and try again"
# OpenCV, Pillow's decoders and C++ say so in words, and raise no MemoryError.
MEMORY_MESSAGES = ("insufficient memory", "out of memory", "bad_alloc")


def check_dimensions(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Unreadable(TOO_MANY_PIXELS)
    if min(width, height) < MIN_SIDE:
        raise Unreadable(f"too small to be a radiograph (under {MIN_SIDE} pixels a side)")


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unreadable(f"larger than the limit of {MAX_FILE_BYTES // 10**6} MB a file")
    if size == 0:
        raise Unreadable("the file is empty")


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether this error, or one that caused it, came from a lack of memory and not from the file."""
    while error is not None:
        if isinstance(error, MemoryError) or any(message in str(error).lower() for message in MEMORY_MESSAGES):
            return True
        error = error.__cause__
    return False
