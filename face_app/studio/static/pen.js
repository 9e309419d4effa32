// Makes strokes on a canvas from a mouse, a finger or the keyboard. Lengths are shares of the canvas's side.

import { limits } from "./api.js";

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const clamp = (value) => Math.round(1000 * Math.min(1, Math.max(0, value))) / 1000;

export function trace(context, { points, width }, colour) {
  const side = context.canvas.width;
  Object.assign(context, { strokeStyle: colour, lineWidth: width * side, lineCap: "round", lineJoin: "round" });
  context.beginPath();
  context.moveTo(points[0][0] * side - 0.01, points[0][1] * side); // So that a tap leaves a dot.
  for (const [x, y] of points) context.lineTo(x * side, y * side);
  context.stroke();
}

// `list()` names the strokes in the history's state, and `style()` gives a new one's `width` and what else it needs.
// A stroke with a `colour` is shown on this canvas while it is made.
export function attachPen(canvas, history, { list, style, onFull }) {
  const context = canvas.getContext("2d");
  let stroke = null;
  let place = [0.5, 0.5];

  function show(withCursor) {
    context.clearRect(0, 0, canvas.width, canvas.height);
    if (stroke?.colour) trace(context, stroke, stroke.colour);
    if (!withCursor) return;
    for (const [strokeStyle, lineWidth] of [
      ["#fff", 3],
      ["#14161b", 1],
    ]) {
      Object.assign(context, { strokeStyle, lineWidth }).beginPath();
      context.arc(...place.map((share) => share * canvas.width), Math.max(4, (style().width * canvas.width) / 2), 0, 7);
      context.stroke();
    }
  }

  function down() {
    const strokes = history.state[list()];
    if (strokes.length >= limits.strokes) return onFull(`That is the limit of ${limits.strokes} strokes. Undo some.`);
    stroke = { ...style(), points: [place] };
    history.draft({ [list()]: [...strokes, stroke] });
  }

  function move(to) {
    place = to.map(clamp);
    // An undo, or another tool, may have taken the stroke away.
    if (history.state[list()]?.at(-1) !== stroke) stroke = null;
    if (stroke) {
      stroke = { ...stroke, points: [...stroke.points, place] };
      history.draft({ [list()]: history.state[list()].with(-1, stroke) });
      if (stroke.points.length >= limits.points) down();
    }
    show(true);
  }

  function up() {
    if (stroke) history.commit();
    stroke = null;
  }

  function follow(event) {
    const box = canvas.getBoundingClientRect();
    move([(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height]);
  }

  canvas.onpointerdown = (event) => {
    if (!event.isPrimary || event.button) return;
    canvas.setPointerCapture(event.pointerId);
    up();
    follow(event);
    down();
  };
  canvas.onpointermove = (event) => event.isPrimary && follow(event);
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (!event.isPrimary) return;
    up();
    show(event.pointerType === "mouse");
  };
  canvas.onpointerleave = () => show(false);
  canvas.onfocus = () => show(true);
  canvas.onblur = () => {
    up();
    show(false);
  };
  canvas.onkeydown = (event) => {
    if (event.key in ARROWS) {
      move(ARROWS[event.key].map((way, axis) => place[axis] + way * (event.shiftKey ? 0.04 : 0.01)));
    } else if (event.key === " " || event.key === "Enter") {
      if (!event.repeat) (stroke ? up : down)();
      show(true);
    } else return;
    event.preventDefault();
  };
}
