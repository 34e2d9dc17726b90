// The films that the server was started with. It answers them in the background, and orders them.

import * as api from "./api.js";
import { giveCaptions } from "./captions.js";
import { $, download, make, setText } from "./dom.js";
import { filmsInView } from "./list.js";
import { catchUp, isReviewing, openReviews, reviewTally } from "./reviews.js";
import { changed, mayShowAnswer, select, state } from "./state.js";
import { on, say } from "./trouble.js";
import { count, number } from "./words.js";

const AS_LISTED = { by: "listed", text: "As listed" };

let orders = [];
let order = AS_LISTED;
let orderedOn = 0; // how many answers the order rests on
let answered = 0;

export const served = {
  hasThumbnails: false,
  sortedBy: () => order.of,
  pixels: (film, signal) => api.pixels(film.number, signal),
  answer: (film, signal) => api.answer(film.number, signal),
  picked() {},
  retry: pulse,
  open,
  pulse,
  sort,
  draw,
  csv,
};

// Where a film stands in such an order tells the reviewer what the model thinks of it.
export const orderGivesAway = () => order.by === "suspicion" || order.by === "probability";

async function open() {
  const listed = await api.films();
  const meanings = new Map(Object.entries(listed.meanings));
  state.films = listed.names.map((name, number) => {
    const given = listed.labels[number];
    return { number, name, given, unknown: listed.unknown[number], givenNames: meanings.get(given) };
  });
  giveCaptions(state.films);
  answered = 0;
  $("notes").replaceChildren(...listed.notes.map((note) => make("p", "callout inconclusive", note)));
  await openReviews(listed.reviews_file);
  offerOrders(listed.suspects);
  await sort();
}

function offerOrders(suspects) {
  orders = [
    AS_LISTED,
    { by: "learning", text: "Most for the model to learn" },
    { by: "suspicion", text: "Label most likely wrong" },
    ...state.model.classes.map((name) => ({ by: "probability", of: name, text: `Probability of ${name}` })),
  ];
  const options = orders.map(({ by, text }) => {
    const option = new Option(text);
    option.disabled = by === "suspicion" && !suspects;
    if (option.disabled) option.text += " (a run’s own films only)";
    return option;
  });
  $("sort").replaceChildren(...options);
  $("sort").selectedIndex = Math.max(0, options.findIndex(({ text }) => text === sessionStorage.getItem("order")));
}

// The list never moves by itself under a reviewer. She sorts again when she wants to.
async function sort() {
  const wanted = orders[$("sort").selectedIndex];
  const found = wanted === AS_LISTED ? null : await api.order(wanted.by, wanted.of ?? "");
  if (wanted !== orders[$("sort").selectedIndex]) return;
  order = wanted;
  orderedOn = found?.answered ?? state.films.length;
  state.listed = found?.films.map((number) => state.films[number]) ?? state.films;
  sessionStorage.setItem("order", order.text);
  select(state.listed.find((film) => !film.review) ?? state.listed[0]);
}

async function pulse() {
  const { films } = state;
  const wanted = filmsInView().filter((film) => mayShowAnswer(film) && !film.answer);
  const news = await api.news(wanted.map((film) => film.number));
  if (films !== state.films) return;
  for (const [number, answer] of Object.entries(news.answers)) films[number].answer ??= answer;
  answered = news.answered;
  say("model", news.failed ? "The model has stopped answering the list; restart hilum serve." : "");
  await catchUp(news.reviews_version);
  changed();
}

function draw() {
  const total = state.films.length;
  setText("tally", [count(total, "film"), ...reviewTally()].join(" · "));
  Object.assign($("progress"), { hidden: answered === total, max: total, value: answered });
  $("csv").disabled = answered < total;

  $("partial").hidden = orderedOn === total;
  setText("partial-text", `Sorted on the model’s first ${number(orderedOn)} answers; it has ${number(answered)}.`);
  $("gives-away").hidden = !(state.blind && orderGivesAway());
}

async function csv() {
  const warning = "The CSV holds every answer, so later reviews will count as made after seeing the model. Go on?";
  if (isReviewing() && state.blind && !confirm(warning)) return;
  download(await api.predictions(), "predictions.csv");
}

on($("sort-again"), "click", sort);
