// The browser's own storage, and the unsaved texts in it.

import { api } from "../api.js";

/** Browsers may refuse storage, or run out of it. */
export function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** The form state is stored and sent as `sheet`: browsers hold unsaved texts under that key. */
export const pack = ({ formState, ...rest }) => ({ ...rest, sheet: formState });
const unpack = ({ sheet, ...rest }) => ({ ...rest, formState: sheet });

export const backupsOf = (person) => `imprint.unsaved.${person}.`;

/** The texts whose keys start with `prefix`, newest first. */
export function listBackups(prefix) {
  const backups = withStorage((storage) =>
    Object.keys(storage)
      .filter((key) => key.startsWith(prefix))
      .map((key) => ({ ...unpack(JSON.parse(storage[key])), key })),
  );
  return (backups ?? []).sort((a, b) => b.time - a.time);
}

/** Removes a text, unless its own tab is still open and has written more since it was read. */
export function removeBackup({ key, time }) {
  withStorage((storage) => JSON.parse(storage.getItem(key))?.time === time && storage.removeItem(key));
}

/** The save that a closing tab starts may well arrive. Then its text is forgotten here. */
export async function isUnsaved(backup, url = `${backup.url}/arrived`) {
  const { data } = await api("POST", url, pack({ formState: backup.formState, revision: backup.base.revision }));
  if (data?.arrived) removeBackup(backup);
  return !data?.arrived;
}
