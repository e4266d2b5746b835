// Text that the server does not have yet, kept in the browser. Each tab writes under its own key,
// so that two tabs on one draft never overwrite each other's.

import { backupsOf, listBackups, pack, removeBackup, withStorage } from "./storage.js";

export const start = JSON.parse(document.getElementById("start").textContent);
export const tab = Math.random().toString(36).slice(2);

const prefix = `${backupsOf(start.person)}${start.id}.`;
export const ownKey = prefix + tab;

/** The newest text that any tab left behind for this draft, which this tab takes over, and the older ones. */
export const [backup, ...olderBackups] = listBackups(prefix);

/** Says whether the text is now safe from a closed tab. */
export function writeBackup(fields) {
  return withStorage((storage) => {
    storage[ownKey] = JSON.stringify({ ...pack(fields), url: start.url, entry: start.entry, number: start.number, time: Date.now() });
    if (backup) removeBackup(backup);
    return true;
  });
}

export function dropBackup() {
  withStorage((storage) => storage.removeItem(ownKey));
  if (backup) removeBackup(backup);
}
