// Zooming, panning and windowing with a mouse, with fingers or with the buttons.

import { $ } from "./dom.js";
import { changed } from "./state.js";
import { adjust } from "./viewer.js";

const ZOOM_STEP = 1.5;
const WHEEL_DOUBLES = 300; // pixels of scrolling
const WHEEL_LINE = 30; // pixels, where the wheel counts lines
const RIGHT_BUTTON = 2;

const stage = $("stage");
const pointers = new Map(); // those that are down, by id → { x, y }

function fromMiddle({ clientX, clientY }) {
  const { left, top, width, height } = stage.getBoundingClientRect();
  return { x: clientX - left - width / 2, y: clientY - top - height / 2 };
}

function drag(event) {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  const now = fromMiddle(event);
  const other = [...pointers.values()].find((pointer) => pointer !== before);
  pointers.set(event.pointerId, now);
  const [x, y] = [now.x - before.x, now.y - before.y];
  if (other) adjust((view) => view.zoomBy(apart(now, other) / apart(before, other), other.x, other.y));
  else if ($("windowing").checked || event.buttons & RIGHT_BUTTON) adjust((view) => view.windowBy(x, y));
  else adjust((view) => view.panBy(x, y));
}

const apart = (one, other) => Math.max(1, Math.hypot(one.x - other.x, one.y - other.y));

function wheel(event) {
  event.preventDefault();
  const { x, y } = fromMiddle(event);
  const scrolled = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE);
  adjust((view) => view.zoomBy(2 ** (-scrolled / WHEEL_DOUBLES), x, y));
}

function reset() {
  $("invert").checked = false;
  adjust((view) => view.reset());
  changed();
}

stage.addEventListener("pointerdown", (event) => {
  pointers.set(event.pointerId, fromMiddle(event));
  stage.setPointerCapture(event.pointerId);
});
stage.addEventListener("pointermove", drag);
stage.addEventListener("pointerup", (event) => pointers.delete(event.pointerId));
stage.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
stage.addEventListener("wheel", wheel, { passive: false });
stage.addEventListener("contextmenu", (event) => event.preventDefault());
stage.addEventListener("dblclick", reset);
$("reset").addEventListener("click", reset);
$("zoom-in").addEventListener("click", () => adjust((view) => view.zoomBy(ZOOM_STEP)));
$("zoom-out").addEventListener("click", () => adjust((view) => view.zoomBy(1 / ZOOM_STEP)));
$("actual").addEventListener("click", () => adjust((view) => view.zoomToPixels()));
