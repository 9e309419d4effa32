// The Sketch tab.

import { Latest, request } from "./api.js";
import { $, exampleButton, onFiles, press, slider, strengthSliders, tell } from "./dom.js";
import { History } from "./history.js";
import { attachPen, trace } from "./pen.js";

const EXAMPLES = ["sketch-1.png", "sketch-2.png", "sketch-3.png", "sketch-4.png"];
const PENS = { pen: { ink: "#000", width: 0.006 }, eraser: { ink: "#fff", width: 0.06 } };
const READ_SIDE = 256;

async function picture(src) {
  const image = Object.assign(new Image(), { src });
  await image.decode();
  return image;
}

function draw(canvas, { base, strokes }) {
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.fillStyle = "#fff";
  context.fillRect(0, 0, canvas.width, canvas.height);
  if (base) context.drawImage(base, 0, 0, canvas.width, canvas.height);
  for (const stroke of strokes) trace(context, stroke, stroke.ink);
}

// What gives `make(state)`, made again only when the drawing has changed.
function perDrawing(make) {
  let [last, made] = [];
  return (state) => {
    if (state.base !== last?.base || state.strokes !== last?.strokes) [last, made] = [state, make(state)];
    return made;
  };
}

export async function sketchTab({ attributes, canRefine }, onChange) {
  const history = new History({ base: null, strokes: [], strengths: {}, refine: 0 }, show);
  const showStrengths = strengthSliders($("attributes"), attributes, 4, history);
  const range = { min: 0, max: 1, step: 0.01 };
  const refinement = slider(
    "refine",
    range,
    (refine) => history.draft({ refine }),
    () => history.commit(),
  );
  $("refine").append(refinement);
  $("refine-panel").hidden = !canRefine;

  const small = Object.assign(document.createElement("canvas"), { width: READ_SIDE, height: READ_SIDE });
  const showDrawing = perDrawing((state) => draw($("drawing"), state));
  const encoded = perDrawing((state) => {
    draw(small, state);
    return small.toDataURL().split(",")[1];
  });
  const ask = (path, state) =>
    request(`sketch/${path}`, { drawing: encoded(state), refine: state.refine, strengths: state.strengths });

  const faces = new Latest(
    async (state) => {
      const isBlank = !state.base && !state.strokes.length;
      const answer = isBlank
        ? { notes: ["Draw a face, and it appears here."] }
        : await ask("face", state).catch((error) => error);
      if (answer.face) $("face").src = answer.face;
      $("face").hidden = !answer.face;
      tell($("sketch-messages"), answer instanceof Error ? { errors: [answer.message] } : answer);
    },
    (busy) => ($("face").parentNode.ariaBusy = busy),
  );

  let asked;
  function show() {
    showDrawing(history.state);
    showStrengths();
    refinement.show(history.state.refine);
    if (asked !== history.state) faces.ask(history.state);
    asked = history.state;
    onChange();
  }

  let pen = "pen";
  const pens = document.querySelectorAll("[data-pen]");
  for (const button of pens) {
    button.onclick = () => {
      pen = button.dataset.pen;
      press(pens, (own) => own === button);
    };
  }
  const onFull = (error) => tell($("sketch-messages"), { errors: [error] });
  attachPen($("pen-canvas"), history, { list: () => "strokes", style: () => PENS[pen], onFull });
  $("guide-toggle").onclick = () => ($("guide-toggle").ariaPressed = !$("guide").toggleAttribute("hidden"));
  $("clear").onclick = () => history.commit({ base: null, strokes: [] });
  $("reset-attributes").onclick = () => history.commit({ strengths: {}, refine: 0 });

  const startFrom = async (source) => history.commit({ base: await picture(source), strokes: [] });
  const startFromFile =
    (photo) =>
    async ([file]) => {
      $("start-drop").ariaBusy = true;
      try {
        const answer = await request(`sketch/start?${new URLSearchParams({ name: file.name, photo })}`, file);
        await startFrom(answer.drawing);
        tell($("start-messages"), answer);
      } catch (error) {
        tell($("start-messages"), { errors: [error.message] });
      }
      $("start-drop").ariaBusy = false;
    };
  onFiles($("photo-file"), $("start-drop"), startFromFile(true));
  onFiles($("drawing-file"), $("paper"), startFromFile(false));
  $("sketch-examples").append(...EXAMPLES.map((name) => exampleButton(name, () => startFrom(`examples/${name}`))));
  history.begin({ base: await picture(`examples/${EXAMPLES[0]}`) });

  return {
    history,
    output: "face.png",
    download: () => ask("download", history.state),
    command: () => ask("command", history.state),
    files: () => [],
  };
}
