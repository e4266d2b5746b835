// Text that the server does not have yet, kept in the browser. Each tab writes under its own key,
// so that two tabs on one draft never overwrite each other's.

export const start = JSON.parse(document.getElementById("start").textContent);

const prefix = `imprint.unsaved.${start.person}.${start.id}.`;
const ownKey = prefix + Math.random().toString(36).slice(2);
let adoptedKey = null;

/** Browsers may refuse storage, or run out of it. */
export function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** The newest text that any tab left behind for this draft. */
export function findBackup() {
  return withStorage((storage) => {
    const keys = Object.keys(storage).filter((key) => key.startsWith(prefix));
    const backups = keys.map((key) => ({ ...JSON.parse(storage[key]), key }));
    const newest = backups.sort((a, b) => b.time - a.time)[0];
    adoptedKey = newest?.key;
    return newest;
  });
}

/** Says whether the text is now safe from a closed tab. */
export function writeBackup(backup) {
  return withStorage((storage) => {
    storage[ownKey] = JSON.stringify({ ...backup, time: Date.now() });
    releaseAdopted(storage);
    return true;
  });
}

export function dropBackup() {
  withStorage((storage) => {
    storage.removeItem(ownKey);
    releaseAdopted(storage);
  });
}

function releaseAdopted(storage) {
  if (adoptedKey) storage.removeItem(adoptedKey);
  adoptedKey = null;
}
