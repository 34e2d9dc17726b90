// Short names for the list. Scanners call many films IM0001, so a shared name gets the folders that differ.

export function giveCaptions(films) {
  for (const namesakes of Map.groupBy(films, (film) => film.name.split("/").pop()).values()) {
    const paths = namesakes.map((film) => film.name.split("/"));
    const times = new Map();
    const differing = differingDepths(paths);
    namesakes.forEach((film, place) => {
      const path = paths[place];
      const caption = path.filter((_, depth) => differing.has(depth) || depth === path.length - 1).join("/");
      times.set(caption, (times.get(caption) ?? 0) + 1);
      film.caption = times.get(caption) > 1 ? `${caption} (${times.get(caption)})` : caption;
    });
  }
}

function differingDepths(paths) {
  const depths = new Set();
  for (const path of paths) {
    for (let depth = 0; depth < Math.max(path.length, paths[0].length); depth++) {
      if (path[depth] !== paths[0][depth]) depths.add(depth);
    }
  }
  return depths;
}
