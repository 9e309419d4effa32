// Keeps each browser tab's work in IndexedDB. A new tab starts from the work that was changed last.

import { files } from "./files.js";

const MOST_WORKS = 5;
const STORES = ["works", "files"]; // Files are large and seldom change, so they are written apart.

const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });

// `models` describes the server's. Work that was done with other classes or attributes is not opened.
export async function openStorage(models) {
  const opening = indexedDB.open("frankenface", 1);
  opening.onupgradeneeded = () => STORES.map((name) => opening.result.createObjectStore(name));
  const database = await result(opening);
  sessionStorage.tab ??= String(Math.random());
  const { tab } = sessionStorage;
  let written;

  async function change(run) {
    const transaction = database.transaction(STORES, "readwrite");
    const outcome = run(...STORES.map((name) => transaction.objectStore(name)));
    return (await Promise.all([outcome, result(transaction)]))[0];
  }

  const load = async (works, kept) => {
    const all = (await result(works.getAll())).sort((a, b) => b.time - a.time);
    const fitting = all.filter((work) => work.models === models);
    const work = fitting.find((own) => own.tab === tab) ?? fitting[0];
    for (const file of (work && (await result(kept.get(work.tab)))) ?? []) files.set(file.name, file);
    for (const old of all.slice(MOST_WORKS).filter((own) => own !== work)) {
      for (const store of [works, kept]) store.delete(old.tab);
    }
    return work;
  };

  const save = (work, names) => async (works, kept) => {
    works.put({ ...work, tab, models, time: Date.now() }, tab);
    const key = JSON.stringify(names);
    // Another tab may have cleared them.
    if (key === written && (await result(kept.count(tab)))) return;
    const needed = names.map((name) => files.get(name));
    await result(kept.put(needed, tab));
    written = key;
  };

  return {
    load: () => change(load),
    save: (work, names) => change(save(work, names)),
    clear: () => change((...stores) => stores.map((store) => store.clear())),
  };
}
