// A film's grey levels, and turning a part of them into what the screen shows.
//
// A picture is { values, width, height }, row by row. A film also has the `black` and `white` of its usual window.

const SMALLEST_SIDE = 512;
const OPAQUE = 0xff000000;
const GREY = 0x010101;

// The picture, and then copies of half its size each. Drawing from the nearest is quick, and does not alias.
export function pyramid(picture) {
  const pictures = [picture];
  while (Math.min(pictures.at(-1).width, pictures.at(-1).height) >= 2 * SMALLEST_SIDE) {
    pictures.push(halved(pictures.at(-1)));
  }
  return pictures;
}

function halved({ values, width, height }) {
  const half = { width: Math.floor(width / 2), height: Math.floor(height / 2) };
  const means = new values.constructor(half.width * half.height);
  for (let row = 0, to = 0; row < half.height; row++) {
    for (let column = 0, from = 2 * row * width; column < half.width; column++, from += 2) {
      const sum = values[from] + values[from + 1] + values[from + width] + values[from + width + 1];
      means[to++] = (sum + 2) >> 2;
    }
  }
  return { ...half, values: means };
}

// The screen's colour for every level that `values` can hold.
export function palette(values, { level, width, inverted }) {
  const colours = new Uint32Array(256 ** values.BYTES_PER_ELEMENT);
  for (let value = 0; value < colours.length; value++) {
    const share = Math.min(1, Math.max(0, (value - level) / width + 0.5));
    colours[value] = OPAQUE | (GREY * Math.round(255 * (inverted ? 1 - share : share)));
  }
  return colours;
}

// `part` is { left, top, width, height }, in whole pixels of the picture.
export function painted({ values, width }, part, colours) {
  const image = new ImageData(part.width, part.height);
  const out = new Uint32Array(image.data.buffer);
  for (let row = 0, to = 0; row < part.height; row++) {
    const start = (part.top + row) * width + part.left;
    for (let from = start; from < start + part.width; from++) out[to++] = colours[values[from]];
  }
  return image;
}

export async function previewPixels(url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  const { naturalWidth: width, naturalHeight: height } = image;
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(image, 0, 0);
  const reds = context.getImageData(0, 0, width, height).data.filter((_, place) => place % 4 === 0);
  return { values: reds, width, height, black: 0, white: 255, isPreview: true };
}
