// Uploaded faces: a mask, or one person of a photo.

import { request } from "./api.js";
import { $, element, place } from "./dom.js";
import { clashes, files, keep } from "./files.js";

const FACE_IN_CROP = 0.62;

const send = (file, name, number) => request(`upload?${new URLSearchParams({ name, face: number })}`, file);

// `number` counts a photo's faces, from 1, the largest.
export async function upload(file, number = 1) {
  let face = await send(file, file.name, number);
  const name = face.name;
  for (let copy = 2; await clashes(file, face.name); copy++) {
    face = await send(file, `${copy}-${name.slice(-190)}`, number);
  }
  keep(file, face.name);
  return { ...face, number, labels: Uint8Array.from(atob(face.labels), (letter) => letter.charCodeAt(0)) };
}

// Shows a group photo, and gives the face that is clicked. Closing it keeps this one.
export async function picked(face) {
  if (!face.group) return face;
  const { picture, size, boxes } = face.group;
  const buttons = boxes.map(([x, y, side, degrees], index) => {
    const button = element("button", { value: index + 1, ariaLabel: `Face ${index + 1}` });
    button.autofocus = index + 1 === face.number;
    return place(button, [x, y, FACE_IN_CROP * side, degrees], size);
  });
  $("group").replaceChildren(element("img", { src: picture, alt: face.name }), ...buttons);
  $("group").style.setProperty("--aspect", size[0] / size[1]);
  const dialog = Object.assign($("picker"), { returnValue: "" });
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  const number = Number(dialog.returnValue) || face.number;
  return number === face.number ? face : upload(files.get(face.name), number);
}

// A request that names these `faces`. Any that the server has lost are sent again.
export async function requestWith(faces, path, body) {
  try {
    return await request(path, body);
  } catch (error) {
    if (error.status !== 410) throw error;
    for (const face of faces) await send(files.get(face.name), face.name, face.number);
    return request(path, body);
  }
}

export const facesOf = ({ target, parts }) => [...new Set([target, ...Object.values(parts).map((own) => own.donor)])];

export function askParts(path, state) {
  const bare = (strokes) => strokes.map(({ label, width, points }) => ({ label, width, points }));
  const taken = Object.entries(state.parts).map(([part, { donor, share }]) => [part, { donor: donor.id, share }]);
  return requestWith(facesOf(state), `parts/${path}`, {
    target: state.target.id,
    parts: Object.fromEntries(taken),
    strengths: state.strengths,
    correct: bare(state.correct),
    paint: bare(state.paint),
  });
}
