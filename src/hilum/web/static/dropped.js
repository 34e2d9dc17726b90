// The files in a drop, with folders opened. Each is { file, name }.

export const named = (files) => [...files].map((file) => ({ file, name: file.name }));

// `isClutter` knows the names that are passed over in a folder, such as Thumbs.db.
export async function dropped(transfer, isClutter) {
  // Everything must be taken from the event before the first wait, which empties it.
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? walk(entry, isClutter) : named([item.getAsFile()]);
  });
  return (await Promise.all(found)).flat();
}

async function walk(entry, isClutter) {
  if (entry.isFile) {
    // A file that cannot be opened still gets a row, which says so.
    const file = await new Promise((resolve) => entry.file(resolve, () => resolve(null)));
    return [{ file, name: entry.fullPath.slice(1) }];
  }
  const children = (await childrenOf(entry)).filter((child) => !isClutter(child.name));
  children.sort((a, b) => (a.name < b.name ? -1 : 1));
  return (await Promise.all(children.map((child) => walk(child, isClutter)))).flat();
}

// The browser gives a folder's entries a hundred at a time.
async function childrenOf(folder) {
  const reader = folder.createReader();
  const children = [];
  while (true) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return children;
    children.push(...batch);
  }
}
