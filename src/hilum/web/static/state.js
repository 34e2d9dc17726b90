// What the page knows. Whoever changes it calls `changed`, and the page is drawn again.
//
// A film has a `name`, and a `caption` for the list. It may have:
//   answer   the model's, with `pictures` once the film has been opened
//   given    the label that it came with
//   review   { label, note }, as it is on the server's disk
//   ticked, typedNote   the findings and the note that the reviewer has not saved yet

export const state = {
  model: null,
  source: null, // where the films come from: `uploads` or `served`
  films: [], // in the order in which they were added
  listed: [], // the same, in the order chosen
  current: null,
  blind: false, // whether answers are hidden until a film has been reviewed
};

const listeners = [];
let isDue = false;

export const onChange = (listener) => listeners.push(listener);

// Several changes in a row are drawn once.
export function changed() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    for (const listener of listeners) listener();
  });
}

export function select(film) {
  state.current = film ?? null;
  changed();
}

export function emptyList() {
  state.films = [];
  state.listed = [];
  select(null);
}

// Where a reviewer goes from this film: to the next one without a review, or else simply to the next.
export function nextToReview(film) {
  const later = state.listed.slice(state.listed.indexOf(film) + 1);
  return later.find((each) => !each.review) ?? later[0] ?? film;
}

export const mayShowAnswer = (film) => !state.blind || Boolean(film.review?.label);

export const shownAnswer = (film) => (film && mayShowAnswer(film) ? film.answer : undefined);
