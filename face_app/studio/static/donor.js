// A donor's card: it lights up the part under the pointer, and gives that part on a click.

import { element, title } from "./dom.js";

const REACH = 3; // Cells within which a small part wins over the skin or the hair around it.
const SMALL = 0.015;
const OUTLINE = [182, 230, 90, 255];
const POINTED = [255, 255, 255, 100];

export function donorCard(donor, allParts, { toggle, remove, useAsTarget, addAnother }) {
  const side = Math.sqrt(donor.labels.length);
  const partOf = new Map(allParts.flatMap((part) => part.labels.map((label) => [label, part.name])));
  const cells = Array.from(donor.labels, (label) => partOf.get(label));
  const areas = new Map(allParts.map(({ name }) => [name, cells.filter((own) => own === name).length / cells.length]));
  const shown = [...areas.keys()].filter((name) => areas.get(name));
  const canvas = element("canvas", { width: side, height: side, tabIndex: 0, role: "application" });
  canvas.ariaLabel = `Donor ${donor.name}`;
  canvas.setAttribute("aria-describedby", "donor-help");
  const caption = element("span", { className: "name", ariaLive: "polite", title: donor.name });
  let pointed, drawn;
  let taken = [];

  function draw() {
    const wanted = JSON.stringify([pointed, taken]);
    if (drawn === wanted) return;
    drawn = wanted;
    const overlay = new ImageData(side, side);
    cells.forEach((part, cell) => {
      if (part && part === pointed) overlay.data.set(POINTED, 4 * cell);
      const isEdge = taken.includes(part) && [-1, 1, -side, side].some((step) => cells[cell + step] !== part);
      if (isEdge) overlay.data.set(OUTLINE, 4 * cell);
    });
    canvas.getContext("2d").putImageData(overlay, 0, 0);
    caption.textContent = pointed
      ? `${taken.includes(pointed) ? "Give back" : "Take"} ${title(pointed).toLowerCase()}`
      : donor.name;
  }

  function point(part) {
    pointed = part;
    draw();
  }

  function under(event) {
    const box = canvas.getBoundingClientRect();
    const cell = (share) => Math.min(side - 1, Math.max(0, Math.floor(share * side)));
    const [x, y] = [cell((event.clientX - box.left) / box.width), cell((event.clientY - box.top) / box.height)];
    for (let reach = 0; reach <= REACH; reach++) {
      for (let row = Math.max(0, y - reach); row <= y + reach; row++) {
        const near = cells.slice(row * side + Math.max(0, x - reach), row * side + Math.min(side, x + reach + 1));
        const small = near.find((part) => areas.get(part) < SMALL);
        if (small) return small;
      }
    }
    return cells[y * side + x];
  }

  canvas.onpointermove = (event) => point(under(event));
  canvas.onpointerleave = canvas.onblur = () => point(undefined);
  canvas.onclick = (event) => under(event) && toggle(under(event));
  canvas.onfocus = () => canvas.matches(":focus-visible") && point(shown[0]);
  canvas.onkeydown = (event) => {
    const way = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (way) point(shown.at((shown.indexOf(pointed) + way) % shown.length));
    else if (pointed && (event.key === "Enter" || event.key === " ")) toggle(pointed);
    else return;
    event.preventDefault();
  };

  const button = (label, sign, onclick) =>
    element("button", { className: "quiet", ariaLabel: label, title: label, onclick }, sign);
  const buttons = [
    ...(donor.group ? [button(`Add another face of ${donor.name}`, "+", addAnother)] : []),
    button(`Make ${donor.name} the target`, "↑", useAsTarget),
    button(`Remove ${donor.name}`, "×", remove),
  ];
  const parts = [
    element("img", { src: donor.picture, alt: "" }),
    canvas,
    element("figcaption", {}, caption, ...buttons),
  ];
  const card = element("figure", { className: "donor" }, ...parts);
  card.show = (names) => {
    taken = names;
    draw();
  };
  return card;
}
