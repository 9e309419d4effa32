// The user's files. The page keeps each one, since the server may drop its copy, and states hold only their names.

import { limits } from "./api.js";
import { tell } from "./dom.js";

export const files = new Map();

async function sameBytes(a, b) {
  if (a.size !== b.size) return false;
  const [ours, theirs] = await Promise.all([a, b].map(async (file) => new Uint8Array(await file.arrayBuffer())));
  return ours.every((byte, index) => byte === theirs[index]);
}

// The file on disk may change.
async function copied(file) {
  if (file.size > limits.fileBytes) throw new Error(`${file.name} is past the limit of ${limits.fileBytes >> 20} MB.`);
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. It may be a folder.`);
  });
  return new File([bytes], file.name);
}

// Whether a command could confuse the file with another that is kept. Some file systems ignore case.
export async function clashes(file, name) {
  const other = files.values().find((own) => own.name.toLowerCase() === name.toLowerCase());
  return Boolean(other) && !(await sameBytes(other, file));
}

export const keep = (file, name) => files.set(name, new File([file], name));

let queue = Promise.resolve();

// Resolves once all that the user has chosen so far has been read.
export const allRead = () => queue;

// Jobs run one after another, so the last file that was chosen is the one that stays. Each may give `notes`.
export function inTurn(panel, messages, jobs) {
  queue = queue.then(async () => {
    const told = { errors: [], notes: [] };
    panel.ariaBusy = true;
    for (const job of jobs) {
      await job().then(
        (result) => told.notes.push(...(result?.notes ?? [])),
        (error) => told.errors.push(error.message),
      );
    }
    tell(messages, told);
    if (told.errors.length) messages.scrollIntoView({ block: "nearest" });
    panel.ariaBusy = false;
  });
  return queue;
}

// A job for `inTurn`. The file may be a promise.
export const reading = (file, read) => async () => read(await copied(await file));
