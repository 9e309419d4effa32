// Shows a loaded drawing's page, and lets the head's frame on it be moved, scaled and turned.

import { $, place } from "./dom.js";
import { ARROWS } from "./pen.js";

const clamp = (value, most) => Math.min(most, Math.max(0, value));

// `settle` is called when a change of the state's `box` is done. Returns what brings the frame up to date.
export function attachFrame(history, settle) {
  const [page, frame, size, turn] = ["page", "frame", "frame-size", "frame-turn"].map($);
  const sides = () => history.state.page.size;
  const change = (index, ...values) =>
    history.draft({ box: history.state.box.toSpliced(index, values.length, ...values) });
  const moveTo = (point) => change(0, ...point.map((value, axis) => clamp(value, sides()[axis])));
  let grip = null;

  function pointed(event) {
    const { left, top, width } = page.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top].map((length) => (length * sides()[0]) / width);
  }

  page.onpointerdown = (event) => {
    page.setPointerCapture(event.pointerId);
    grip = pointed(event).map((value, axis) => value - history.state.box[axis]);
  };
  page.onpointermove = (event) => grip && moveTo(pointed(event).map((value, axis) => value - grip[axis]));
  page.onpointerup = page.onpointercancel = () => {
    if (grip) settle();
    grip = null;
  };
  frame.onkeydown = (event) => {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    moveTo(ARROWS[event.key].map((way, axis) => history.state.box[axis] + (way * history.state.box[2]) / 50));
  };
  frame.onkeyup = (event) => event.key in ARROWS && settle();
  size.oninput = () => change(2, size.valueAsNumber * Math.max(...sides()));
  turn.oninput = () => change(3, turn.valueAsNumber);
  size.onchange = turn.onchange = settle;

  return () => {
    const { page: shown, box } = history.state;
    if (!shown) return;
    if ($("page-picture").src !== shown.picture) $("page-picture").src = shown.picture;
    page.style.setProperty("--aspect", sides()[0] / sides()[1]);
    place(frame, box, sides());
    [size.value, turn.value] = [box[2] / Math.max(...sides()), box[3]];
  };
}
