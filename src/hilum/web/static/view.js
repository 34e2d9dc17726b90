// How the film is looked at: its zoom, its place on the stage, and its window. Lengths are in CSS pixels.

const MOST_PIXEL_SIZE = 16; // on the screen, of one pixel of the film
const WINDOW_DRAG = 300; // a drag this long doubles the window, or moves the level by the window's width

export class View {
  // `film` has a width, a height, and the black and white of its usual window. `stage` is an element.
  constructor(film, stage) {
    this.film = film;
    this.stage = stage;
    this.reset();
  }

  reset() {
    this.zoom = 1; // where the whole film just fits
    this.centre = { x: 0.5, y: 0.5 }; // the point of the film in the middle of the stage, as shares of its sides
    this.width = this.usualWidth;
    this.level = this.usualLevel;
  }

  get usualWidth() {
    return Math.max(1, this.film.white - this.film.black);
  }

  get usualLevel() {
    return (this.film.white + this.film.black) / 2;
  }

  get fittingScale() {
    return Math.min(this.stage.clientWidth / this.film.width, this.stage.clientHeight / this.film.height);
  }

  get scale() {
    return this.zoom * this.fittingScale;
  }

  // Where the whole film lies, from the stage's top left corner.
  get frame() {
    const width = this.film.width * this.scale;
    const height = this.film.height * this.scale;
    const left = this.stage.clientWidth / 2 - this.centre.x * width;
    const top = this.stage.clientHeight / 2 - this.centre.y * height;
    return { left, top, width, height };
  }

  // The point that lies `x` and `y` from the middle of the stage stays where it is.
  zoomBy(factor, x = 0, y = 0) {
    const before = this.zoom;
    const onePixelEach = 1 / (devicePixelRatio * this.fittingScale);
    this.zoom = clamp(before * factor, Math.min(1, onePixelEach), Math.max(4, MOST_PIXEL_SIZE / this.fittingScale));
    const growth = this.zoom / before - 1;
    this.panBy(-x * growth, -y * growth);
  }

  // One pixel of the film for each of the screen.
  zoomToPixels() {
    this.zoomBy(1 / (devicePixelRatio * this.scale));
  }

  panBy(x, y) {
    const { width, height } = this.frame;
    this.centre = { x: clamp(this.centre.x - x / width, 0, 1), y: clamp(this.centre.y - y / height, 0, 1) };
  }

  // As in a PACS viewer: to the right widens the window, and downwards raises the level, which darkens the film.
  windowBy(x, y) {
    const deepest = 256 ** this.film.values.BYTES_PER_ELEMENT;
    this.width = clamp(this.width * 2 ** (x / WINDOW_DRAG), 1, 4 * deepest);
    this.level = clamp(this.level + (y / WINDOW_DRAG) * this.width, 0, deepest);
  }
}

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
