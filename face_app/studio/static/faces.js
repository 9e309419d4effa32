// Uploaded faces. The page keeps each file, since the server may drop its copy.

import { request } from "./api.js";

const known = new Map(); // By name, so that a command never names two files alike.

async function sameBytes(a, b) {
  if (a.size !== b.size) return false;
  const [ours, theirs] = await Promise.all([a, b].map(async (file) => new Uint8Array(await file.arrayBuffer())));
  return ours.every((byte, index) => byte === theirs[index]);
}

function send(file, name, number) {
  return request(`parts/upload?${new URLSearchParams({ name, ...(number && { face: number }) })}`, file);
}

// `number` counts a photo's faces, from 1.
export async function upload(chosen, number) {
  let face = await send(chosen, chosen.name, number);
  const name = face.name;
  for (let copy = 2; known.has(face.name.toLowerCase()); copy++) {
    if (await sameBytes(known.get(face.name.toLowerCase()), chosen)) break;
    face = await send(chosen, `${copy}-${name.slice(-190)}`, number);
  }
  const file = new File([await chosen.arrayBuffer()], face.name); // The file on disk may change.
  known.set(face.name.toLowerCase(), file);
  return { ...face, file, number, labels: Uint8Array.from(atob(face.labels), (letter) => letter.charCodeAt(0)) };
}

export const facesOf = ({ target, parts }) => [...new Set([target, ...Object.values(parts).map((own) => own.donor)])];

export async function ask(path, state) {
  const bare = (strokes) => strokes.map(({ label, width, points }) => ({ label, width, points }));
  const taken = Object.entries(state.parts).map(([part, { donor, share }]) => [part, { donor: donor.id, share }]);
  const edit = {
    target: state.target.id,
    parts: Object.fromEntries(taken),
    strengths: state.strengths,
    correct: bare(state.correct),
    paint: bare(state.paint),
  };
  try {
    return await request(`parts/${path}`, edit);
  } catch (error) {
    if (error.status !== 410) throw error;
    for (const face of facesOf(state)) await send(face.file, face.name, face.number);
    return request(`parts/${path}`, edit);
  }
}
