// Requests to the server. The token stays in this tab, and travels only in a header.

const USUAL_SECONDS = 60;
const UPLOAD_SECONDS = 180; // longer than the server's own limit, so that its reason is the one shown
const PULSE_SECONDS = 10;

export const UNAUTHORISED = 401;
export const ANOTHER_SERVER = 412;

const AWAY = "The server does not answer; check that hilum serve is running.";
const HUNG = "The server has stopped answering; if this lasts, restart hilum serve.";

let serverTag = null;

export const hasToken = () => sessionStorage.getItem("token") !== null;
export const setToken = (token) => sessionStorage.setItem("token", token);

// The link that the server prints can end in a token. A browser never sends that part of an address.
export function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) setToken(token);
}

// The time limit covers the body too, so `read` takes the response and gives the result.
async function request(path, { read = (response) => response.json(), seconds = USUAL_SECONDS, ...options } = {}) {
  const headers = { ...options.headers };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem("token")}`;
  if (serverTag) headers["If-Match"] = serverTag;

  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), 1000 * seconds);
  const signal = AbortSignal.any([timeout.signal, options.signal ?? timeout.signal]);
  try {
    const response = await fetch(`api/${path}`, { ...options, headers, signal });
    if (!response.ok) throw await refusal(response);
    return await read(response);
  } catch (error) {
    if (error.status || options.signal?.aborted) throw error;
    throw new Error(timeout.signal.aborted ? HUNG : AWAY);
  } finally {
    clearTimeout(timer);
  }
}

async function refusal(response) {
  const { detail } = await response.json().catch(() => ({}));
  const error = new Error(detail ?? `The server answered with status ${response.status}.`);
  error.status = response.status;
  return error;
}

function json(value) {
  return { method: "POST", body: JSON.stringify(value), headers: { "Content-Type": "application/json" } };
}

function upload(bytes) {
  const body = new FormData();
  body.append("file", new Blob([bytes]), "film"); // the server has no need of the name
  return { method: "POST", body, seconds: UPLOAD_SECONDS };
}

const asBlob = (response) => response.blob();

// Null for a file that is not a picture.
async function asPixels(response) {
  if (response.status === 204) return null;
  const fact = (name) => Number(response.headers.get(`Film-${name}`));
  const width = fact("Width");
  const height = fact("Height");
  const bytes = await response.arrayBuffer();
  const values = bytes.byteLength > width * height ? new Uint16Array(bytes) : new Uint8Array(bytes);
  return { values, width, height, black: fact("Black"), white: fact("White") };
}

// From here on, a server with another model refuses every request, until the page opens again.
export async function open() {
  serverTag = null;
  const opening = await request("page/opening", { seconds: PULSE_SECONDS });
  serverTag = opening.server;
  return opening;
}

export const pulse = () => request("page/pulse", { seconds: PULSE_SECONDS });

// Films that were dropped on the page.

export async function predict(bytes, signal) {
  const { predictions } = await request("predict?heatmaps=true", { ...upload(bytes), signal });
  return predictions[0];
}

export const uploadedPixels = (bytes, signal) => request("page/pixels", { ...upload(bytes), read: asPixels, signal });

export function csv(answers) {
  const predictions = answers.map(({ pictures, ...row }) => row);
  return request("csv", { ...json({ predictions }), read: asBlob });
}

// Films that the server was started with, each known by its number.

export const films = () => request("page/films");
export const pixels = (film, signal) => request(`page/films/${film}/pixels`, { read: asPixels, signal });
export const answer = (film, signal) => request(`page/films/${film}/answer`, { signal });
export const order = (by, of) => request(`page/order?${new URLSearchParams({ by, of })}`);
export const predictions = () => request("page/predictions", { read: asBlob });

export function news(films) {
  const query = new URLSearchParams(films.map((film) => ["film", film]));
  return request(`page/news?${query}`, { seconds: PULSE_SECONDS });
}

// Their reviews.

export const reviews = () => request("page/reviews");
export const review = (film, change) => request(`page/films/${film}/review`, json(change));
export const undo = () => request("page/undo", { method: "POST" });
export const labels = () => request("page/labels", { read: asBlob });
