// Small builders for the page. Users' text only ever becomes text nodes and properties.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const title = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export function tell(place, { errors = [], notes = [] } = {}) {
  const lines = [...errors.map((text) => ["error", text]), ...notes.map((text) => ["note", text])];
  // Left as they are, so that a screen reader does not repeat them at each move of a slider.
  if (place.textContent === lines.map(([, text]) => text).join("")) return;
  place.replaceChildren(...lines.map(([className, text]) => element("p", { className }, text)));
}

// Lays an element over a box on a picture of this size. The box is its centre's x and y, its side and its degrees.
export function place(made, [x, y, side, degrees], [width, height]) {
  const percent = (length, whole) => `${(100 * length) / whole}%`;
  Object.assign(made.style, {
    left: percent(x - side / 2, width),
    top: percent(y - side / 2, height),
    width: percent(side, width),
    height: percent(side, height),
    rotate: `${degrees}deg`,
  });
  return made;
}

// The reverse: lays the picture so that the box fills its parent.
export function placeAround(picture, [x, y, side, degrees], [width, height]) {
  const [left, top, across, down] = [side / 2 - x, side / 2 - y, width, height].map((own) => `${(100 * own) / side}%`);
  const transformOrigin = `${(100 * x) / width}% ${(100 * y) / height}%`;
  Object.assign(picture.style, { left, top, width: across, height: down, transformOrigin, rotate: `${-degrees}deg` });
}

// Gives what `make` gives, and calls it again only when an argument has changed.
export function perChange(make) {
  let [last, made] = [];
  return (...given) => {
    if (given.some((value, index) => !last || value !== last[index])) [last, made] = [given, make(...given)];
    return made;
  };
}

export function press(buttons, isPressed) {
  for (const button of buttons) button.ariaPressed = isPressed(button);
}

// `move` is called all through a drag, and `settle` at its end.
export function slider(name, { min, max, step }, move, settle, beside = title(name)) {
  const input = element("input", { type: "range", min, max, step, name, value: 0, ariaLabel: title(name) });
  const number = element("output", { ariaHidden: true });
  input.oninput = () => move(input.valueAsNumber);
  input.onchange = settle;
  const row = element("div", { className: "slider" }, element("span", {}, beside), input, number);
  row.show = (value = 0) => {
    input.value = value;
    number.value = min < 0 ? `${value > 0 ? "+" : ""}${value.toFixed(1)}` : `${Math.round(100 * value)}%`;
    row.classList.toggle("idle", !value);
    const [from, to] = [0, value].map((end) => (100 * (end - min)) / (max - min)).sort((a, b) => a - b);
    input.style.setProperty("--from", `${from}%`);
    input.style.setProperty("--to", `${to}%`);
  };
  return row;
}

// A slider for each name, kept in the `strengths` of a history's state. Returns what brings them up to date.
export function strengthSliders(place, names, reach, history) {
  const move = (name) => (value) => history.draft({ strengths: { ...history.state.strengths, [name]: value } });
  const range = { min: -reach, max: reach, step: 0.1 };
  const rows = names.map((name) => slider(name, range, move(name), () => history.commit()));
  place.append(...rows);
  return () => {
    for (const [index, row] of rows.entries()) row.show(history.state.strengths[names[index]]);
  };
}

export function onFiles(input, zone, take) {
  input.onchange = () => {
    take([...input.files]);
    input.value = "";
  };
  for (const kind of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(kind, (event) => {
      event.preventDefault();
      event.stopPropagation(); // One zone may lie within another.
      zone.classList.toggle("over", kind === "dragover");
      if (kind === "drop" && event.dataTransfer.files.length) take([...event.dataTransfer.files]);
    });
  }
}

export function exampleButton(name, choose) {
  const picture = element("img", { src: `examples/${name}`, alt: "" });
  return element("button", { ariaLabel: `Example ${name}`, onclick: () => choose(name) }, picture);
}

export async function exampleFile(name) {
  return new File([await (await fetch(`examples/${name}`)).blob()], name);
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
