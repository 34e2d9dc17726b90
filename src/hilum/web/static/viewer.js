// Draws the current film, with the heat map and the lung outline over it.

import { $, setText } from "./dom.js";
import { hasFailed, picturesOf } from "./loader.js";
import { painted, palette } from "./pixels.js";
import { changed, shownAnswer, state } from "./state.js";
import { View } from "./view.js";
import { number } from "./words.js";

let shown = {}; // { film, pictures, view }
let paintedAs = "";
let heatModel;

export const isOnScreen = (film) => shown.film === film && Boolean(shown.view);

// `change` takes the view. Events can come faster than frames, so the drawing waits for the next frame.
export function adjust(change) {
  if (!shown.view) return;
  change(shown.view);
  requestAnimationFrame(drawFilm);
}

export function drawViewer() {
  const film = state.current;
  $("empty").hidden = Boolean(film) || !state.source.hasThumbnails;
  for (const id of ["stage", "tools", "name"]) $(id).hidden = !film;
  setText("name", film?.name ?? "");
  setText("place", `${number(state.listed.indexOf(film) + 1)} of ${number(state.listed.length)}`);

  const pictures = picturesOf(film);
  if (film !== shown.film || pictures !== shown.pictures) {
    shown = { film, pictures, view: pictures && new View(pictures[0], $("stage")) };
    paintedAs = "";
  }
  // The last film is taken away at once, so that it never stands beside this one's name.
  for (const id of ["film", "frame", "readout"]) $(id).hidden = !pictures;
  $("blank").hidden = Boolean(pictures);
  setText("blank", whyBlank(film, pictures));
  drawLayers(shownAnswer(film)?.pictures);
  drawFilm();
}

function whyBlank(film, pictures) {
  if (hasFailed(film) || film?.answer?.status === "failed") return "No picture: the server did not send it.";
  return pictures === null ? "No picture: this file could not be read." : "Loading…";
}

function drawLayers(layers) {
  const { model } = state;
  if (model !== heatModel) {
    $("heat-for").replaceChildren(new Option("Clearest finding"), ...model.classes.map((name) => new Option(name)));
    $("heat-for").hidden = !model.findings;
    heatModel = model;
  }
  $("heat-for").options[0].text = layers?.heat_for ? `Clearest: ${layers.heat_for}` : "Clearest finding";
  $("heat-for").disabled = !layers?.heat;
  const finding = model.classes[$("heat-for").selectedIndex - 1];
  drawLayer("heat", finding === undefined ? layers?.heat : layers?.heats[finding]);
  drawLayer("outline", layers?.outline);
}

function drawLayer(name, url) {
  $(`show-${name}`).disabled = !url;
  $(name).hidden = !url || !$(`show-${name}`).checked;
  if (url && $(name).getAttribute("src") !== url) {
    // A new element, because the old one would go on showing the last film's layer until this one is decoded.
    $(name).replaceWith(Object.assign($(name).cloneNode(), { src: url }));
  }
}

function drawFilm() {
  const { view, pictures } = shown;
  if (!view || !$("stage").clientWidth) return;
  const { frame } = view;
  const look = { level: view.level, width: view.width, inverted: $("invert").checked };
  const width = Math.round($("stage").clientWidth * devicePixelRatio);
  const height = Math.round($("stage").clientHeight * devicePixelRatio);
  const wanted = JSON.stringify([frame, look, width, height]);
  if (wanted === paintedAs) return;
  paintedAs = wanted;

  for (const [side, length] of Object.entries(frame)) $("frame").style[side] = `${length}px`;
  Object.assign($("film"), { width, height });
  paint($("film"), pictures, frame, look);
  setText("readout", readout(view));
}

// Only the part in view is painted, from the smallest copy that still has a pixel for each of the screen.
function paint(canvas, pictures, frame, look) {
  const [left, top, width, height] = Object.values(frame).map((length) => length * devicePixelRatio);
  const picture = pictures.findLast((each) => each.width >= width) ?? pictures[0];
  const across = inView(left, width, picture.width, canvas.width);
  const down = inView(top, height, picture.height, canvas.height);
  const part = { left: across.first, top: down.first, width: across.count, height: down.count };

  const scratch = new OffscreenCanvas(part.width, part.height);
  scratch.getContext("2d").putImageData(painted(picture, part, palette(picture.values, look)), 0, 0);
  canvas.getContext("2d").drawImage(scratch, across.at, down.at, across.length, down.length);
}

// Along one side: the pixels of the picture that fall on the canvas, and where they fall.
function inView(start, length, pixels, room) {
  const size = length / pixels;
  const first = Math.max(0, Math.floor(-start / size));
  const count = Math.min(pixels, Math.ceil((room - start) / size)) - first;
  return { first, count, at: Math.round(start + first * size), length: count * size };
}

function readout(view) {
  const { width, height, black, isPreview } = view.film;
  const share = (value) => `${Math.round(100 * value)}\u00a0%`;
  return [
    `${isPreview ? "Preview only, " : ""}${width} × ${height}`,
    `zoom ${share(view.scale * devicePixelRatio)}`,
    `window ${share(view.width / view.usualWidth)}`,
    `level ${share((view.level - black) / view.usualWidth)}`,
  ].join(" · ");
}

$("tools").addEventListener("change", changed);
new ResizeObserver(drawFilm).observe($("stage"));
