// A slider for each part, from the target's own to its donor's.

import { $, element, slider, title } from "./dom.js";

const USUAL = ["hair", "skin", "brows", "eyes", "nose", "mouth"];

// Returns what brings the sliders up to date.
export function shareSliders(parts, history) {
  const shows = (face, part) => part.labels.some((label) => face.labels.includes(label));
  const take = (name, donor, share) => ({ parts: { ...history.state.parts, [name]: { donor, share } } });
  const isFace = USUAL.every((name) => parts.some((part) => part.name === name));
  const added = new Set(isFace ? USUAL : parts.slice(0, USUAL.length).map((part) => part.name));

  function donorOf(part) {
    const { donors, parts: taken } = history.state;
    return taken[part.name]?.donor ?? donors.find((donor) => shows(donor, part)) ?? donors[0];
  }

  const rows = parts.map((part) => {
    const picture = element("img", { alt: "" });
    const next = element("button", { className: "chip" }, picture, title(part.name));
    next.onclick = () => {
      const { donors, parts: taken } = history.state;
      const donor = donors[(donors.indexOf(donorOf(part)) + 1) % donors.length];
      history.commit(take(part.name, donor, taken[part.name]?.share || 1));
    };
    const move = (share) => history.draft(take(part.name, donorOf(part), share));
    const row = slider(part.name, { min: 0, max: 1, step: 0.01 }, move, () => history.commit(), next);
    return Object.assign(row, { picture, next });
  });
  $("shares").append(...rows);
  $("add-part").onchange = ({ target }) => {
    const part = parts.find(({ name }) => name === target.value);
    history.commit(take(part.name, donorOf(part), 1));
  };

  let offered;
  return () => {
    const { parts: taken, donors } = history.state;
    parts.forEach((part, index) => {
      const [row, donor] = [rows[index], donorOf(part)];
      if (taken[part.name]) added.add(part.name);
      row.hidden = !added.has(part.name);
      row.inert = row.picture.hidden = !donor;
      row.show(taken[part.name]?.share);
      if (!donor || row.donor === donor) return;
      row.donor = donor;
      row.picture.src = donor.picture;
      row.next.title = row.next.ariaLabel = `${title(part.name)} from ${donor.name}. Click for the next donor.`;
    });
    const others = parts.filter(({ name }) => !added.has(name));
    $("add-part").hidden = !others.length || !donors.length;
    if (offered === others.length) return;
    offered = others.length;
    const options = others.map(({ name }) => new Option(title(name), name));
    $("add-part").replaceChildren(new Option("Another part…", ""), ...options);
  };
}
