// The Sketch tab. It turns a drawing into a face, or changes the attributes of a photo.

import { Latest, request } from "./api.js";
import { $, exampleButton, onFiles, perChange, press, slider, strengthSliders, tell } from "./dom.js";
import { picked, requestWith, upload } from "./faces.js";
import { files, inTurn, keep, reading } from "./files.js";
import { attachFrame } from "./frame.js";
import { History } from "./history.js";
import { attachPen, trace } from "./pen.js";

const EXAMPLES = ["sketch-1.png", "sketch-2.png", "sketch-3.png", "sketch-4.png"];
const PENS = { pen: { ink: "#000", width: 0.006 }, eraser: { ink: "#fff", width: 0.06 } };
const READ_SIDE = 256;
// `lines` is the address of a picture under the strokes. It may have been read from the `box` on a `page`.
const BLANK = { lines: null, strokes: [], page: null, box: null, photo: null };

function drawStrokes(strokes) {
  const context = $("strokes").getContext("2d");
  context.reset();
  for (const stroke of strokes) trace(context, stroke, stroke.ink);
}

async function encode(lines, strokes) {
  const canvas = Object.assign(document.createElement("canvas"), { width: READ_SIDE, height: READ_SIDE });
  const context = Object.assign(canvas.getContext("2d", { willReadFrequently: true }), { fillStyle: "#fff" });
  context.fillRect(0, 0, READ_SIDE, READ_SIDE);
  if (lines) {
    const image = Object.assign(new Image(), { src: lines });
    await image.decode();
    context.drawImage(image, 0, 0, READ_SIDE, READ_SIDE);
  }
  for (const stroke of strokes) trace(context, stroke, stroke.ink);
  return canvas.toDataURL().split(",")[1];
}

const readLines = (file, box = []) =>
  request(`sketch/read?${new URLSearchParams([["name", file.name], ...box.map((value) => ["box", value])])}`, file);

export function sketchTab({ attributes, canRefine }, { onChange, passOn }) {
  const history = new History({ ...BLANK, lines: `examples/${EXAMPLES[0]}`, strengths: {}, refine: 0 }, show);
  const [encoded, showStrokes] = [encode, drawStrokes].map(perChange);
  const tools = document.querySelectorAll("[data-pen]");
  const read = (...jobs) => inTurn($("start"), $("start-messages"), jobs);
  const moveRefinement = (refine) => history.draft({ refine });
  const refinement = slider("refine", { min: 0, max: 1, step: 0.01 }, moveRefinement, () => history.commit());
  const shows = [strengthSliders($("attributes"), attributes, 4, history), attachFrame(history, () => read(reframe))];
  let tool = "pen";

  async function ask(path, { photo, lines, strokes, refine, strengths }) {
    if (photo) return requestWith([photo], `sketch/${path}`, { photo: photo.id, strengths });
    return request(`sketch/${path}`, { drawing: await encoded(lines, strokes), refine, strengths });
  }

  const faces = new Latest(
    async (state) => {
      const isBlank = !state.photo && !state.lines && !state.strokes.length;
      const answer = isBlank
        ? { notes: ["Draw a face, and it appears here."] }
        : await ask("face", state).catch((error) => error);
      if (answer.face) $("face").src = answer.face;
      $("face").hidden = !answer.face;
      tell($("sketch-messages"), answer instanceof Error ? { errors: [answer.message] } : answer);
    },
    (busy) => ($("face").parentNode.ariaBusy = busy),
  );
  const askOnce = perChange(() => faces.ask(history.state));

  function show() {
    const { lines, strokes, page, photo, strengths, refine } = history.state;
    if (tool === "frame" && !page) tool = "pen";
    const source = photo?.photo.picture ?? lines;
    if (source && $("source").getAttribute("src") !== source) $("source").src = source;
    $("source").hidden = !source;
    $("pair").style.setProperty("--aspect", photo ? photo.photo.size[0] / photo.photo.size[1] : 1);
    $("sketch").dataset.mode = photo ? "photo" : tool === "frame" ? "frame" : "draw";
    $("frame-tool").hidden = !page;
    $("refine-panel").hidden = !canRefine || Boolean(photo);
    press(tools, (button) => button.dataset.pen === tool);
    showStrokes(strokes);
    refinement.show(refine);
    for (const own of shows) own();
    askOnce(lines, strokes, photo, strengths, refine);
    onChange();
  }

  async function reframe() {
    const { page, box } = history.state;
    if (!page) return;
    const { lines } = await readLines(files.get(page.name), box);
    if (page === history.state.page) history.commit({ lines });
  }

  async function startFromDrawing(file) {
    const { lines, page, box, notes } = await readLines(file);
    const name = `drawing/${Math.random()}`; // No command names it, and no upload has such a name.
    keep(file, name);
    tool = "frame";
    history.commit({ ...BLANK, lines, page: { ...page, name }, box });
    return { notes };
  }

  async function startFrom(file) {
    try {
      return await startFromDrawing(file);
    } catch (refusal) {
      const face = await upload(file).catch(() => Promise.reject(refusal));
      if (!face.photo) return passOn("parts", file);
      history.commit({ ...BLANK, photo: await picked(face) });
      return face;
    }
  }

  async function tracePhoto() {
    const { photo } = history.state;
    if (photo) history.commit({ ...BLANK, lines: (await ask("trace", history.state)).lines });
  }

  for (const button of tools) {
    button.onclick = () => {
      tool = button.dataset.pen;
      show();
    };
  }
  const take = ([file]) => read(reading(file, startFrom));
  const onFull = (error) => tell($("sketch-messages"), { errors: [error] });
  const startFromExample = (name) => history.commit({ ...BLANK, lines: `examples/${name}` });
  attachPen($("pen-canvas"), history, { list: () => "strokes", style: () => PENS[tool], onFull });
  onFiles($("start-file"), $("sketch"), take);
  $("refine").append(refinement);
  $("sketch-examples").append(...EXAMPLES.map((name) => exampleButton(name, startFromExample)));
  $("guide-toggle").onclick = () => ($("guide-toggle").ariaPressed = !$("guide").toggleAttribute("hidden"));
  $("clear").onclick = () => history.commit(BLANK);
  $("trace").onclick = () => read(tracePhoto);
  $("reset-attributes").onclick = () => history.commit({ strengths: {}, refine: 0 });

  return {
    history,
    take,
    accept: startFromDrawing,
    start: async () => history.begin(),
    output: "face.png",
    ask: (path) => ask(path, history.state),
    commandFiles: () => [history.state.photo?.name],
    keptFiles: ({ photo, page }) => [photo?.name, page?.name],
  };
}
