"""What scanners, their software and saving do to a film. The encoder is taught that none of it matters."""

import cv2
import numpy as np

from hilum.images.grey import stretch
from hilum.synthesis.lesions import as_bytes, smooth_noise

Random = np.random.Generator


def reprocessed(film: np.ndarray, random: Random) -> np.ndarray:
    """A uint8 film as another hospital might have made it. One film in eight is left as it is."""
    if random.random() < 1 / 8:
        return film
    for change, chance in CHANGES:
        if random.random() < chance:
            film = change(film, random)
    return stretch(film)


def _tone_curve(film: np.ndarray, random: Random) -> np.ndarray:
    """Another gamma, then a rising curve through a few random points."""
    levels = np.linspace(0, 1, 256) ** np.exp(random.uniform(-0.7, 0.7))
    knots = np.r_[0, np.exp(random.normal(0, 0.35, 5)).cumsum()]
    return cv2.LUT(film, as_bytes(255 * np.interp(levels, np.linspace(0, 1, 6), knots / knots[-1])))


def _scanned(film: np.ndarray, random: Random) -> np.ndarray:
    """The steep curve of photographic film, which loses detail in the darkest and the brightest parts."""
    middle = film[64:192, 32:224].mean() / 255 + random.uniform(-0.15, 0.15)
    curve = 1 / (1 + np.exp(-random.uniform(5, 12) * (np.linspace(0, 1, 256) - middle)))
    return cv2.LUT(film, as_bytes(255 * curve))


def _equalised(film: np.ndarray, random: Random) -> np.ndarray:
    tiles = int(random.choice([1, 2, 4, 8]))
    equalised = cv2.createCLAHE(random.uniform(1.5, 5), (tiles, tiles)).apply(film)
    share = random.uniform(0.3, 1)
    return cv2.addWeighted(equalised, share, film, 1 - share, 0)


def _detail_gains(film: np.ndarray, random: Random) -> np.ndarray:
    """Each band of detail gets a gain of its own, as in a digital system's multi-scale processing."""
    values = film.astype(np.float32)
    fine, middle, coarse = (cv2.blur(cv2.blur(values, (size, size)), (size, size)) for size in (3, 9, 31))
    gains = np.exp(random.uniform([-0.8, -0.4, -0.3], [1.0, 0.8, 0.5])).astype(np.float32)
    return as_bytes(coarse + gains[0] * (values - fine) + gains[1] * (fine - middle) + gains[2] * (middle - coarse))


def _shaded(film: np.ndarray, random: Random) -> np.ndarray:
    return as_bytes(film * (1 + np.float32(random.uniform(0, 0.08)) * smooth_noise(len(film), 2, random)))


def _annotated(film: np.ndarray, random: Random) -> np.ndarray:
    film, grey = film.copy(), int(random.choice([0, 230, 255]))
    start = random.integers(0, len(film), 2)
    if random.random() < 0.6:
        text = str(random.choice(["R", "L", "AP", "PORTABLE", "SUPINE", "12:40"]))
        return cv2.putText(film, text, start.tolist(), cv2.FONT_HERSHEY_SIMPLEX, random.uniform(0.25, 0.5), grey)
    return cv2.arrowedLine(film, start.tolist(), (start + random.integers(-25, 25, 2)).tolist(), grey)


def _coarser(film: np.ndarray, random: Random) -> np.ndarray:
    side = int(random.integers(112, 240))
    kind = int(random.choice([cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_NEAREST_EXACT]))
    return cv2.resize(cv2.resize(film, (side, side), interpolation=kind), film.shape, interpolation=cv2.INTER_CUBIC)


def _blurred(film: np.ndarray, random: Random) -> np.ndarray:
    return cv2.GaussianBlur(film, (0, 0), random.uniform(0.4, 1.5))


def _noisy(film: np.ndarray, random: Random) -> np.ndarray:
    grain = smooth_noise(len(film), int(random.choice([128, 180, 256])), random)
    return as_bytes(film + np.float32(random.uniform(1, 8)) * grain)


def _denoised(film: np.ndarray, random: Random) -> np.ndarray:
    if random.random() < 0.5:
        return cv2.medianBlur(film, 3)
    return cv2.bilateralFilter(film, 5, random.uniform(8, 40), 3)


def _jpeg(film: np.ndarray, random: Random) -> np.ndarray:
    # Padding moves the blocks off those of the JPEG that the film already is.
    pad = int(random.integers(8))
    padded = cv2.copyMakeBorder(film, pad, 0, pad, 0, cv2.BORDER_REPLICATE)
    saved = cv2.imencode(".jpg", padded, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(25, 96))])[1]
    return np.ascontiguousarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE)[pad:, pad:])


# In the order in which a real film meets them, each with its chance.
CHANGES = (
    (_shaded, 0.3),
    (_detail_gains, 0.5),
    (_equalised, 0.3),
    (_tone_curve, 0.7),
    (_scanned, 0.2),
    (_annotated, 0.15),
    (_coarser, 0.2),
    (_blurred, 0.15),
    (_noisy, 0.3),
    (_denoised, 0.15),
    (_jpeg, 0.4),
)
