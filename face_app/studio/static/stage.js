// The Parts tab's result: its four views, the before and after handle, and the brush.

import { Latest } from "./api.js";
import { $, press, tell, title } from "./dom.js";
import { ask } from "./faces.js";
import { attachPen } from "./pen.js";

// Returns what asks for the pictures of the history's state.
export function attachStage(classes, history) {
  const [views, tools] = ["view", "tool"].map((kind) => document.querySelectorAll(`[data-${kind}]`));
  let [view, tool] = ["photo", "compare"];
  let shown = null; // The target that the pictures are of, with its `masks`, its `photo`, and what went wrong.

  function setSource(id, source) {
    if (source && $(id).getAttribute("src") !== source) $(id).src = source;
  }

  function show() {
    if (!shown) return;
    const { target, masks, photo, maskError, photoError } = shown;
    const pictures = { ...masks, photo: photo?.photo ?? target.picture };
    const chosen =
      { correct: "original", paint: "edited" }[tool] ?? (view === "photo" && !target.isPhoto ? "edited" : view);
    const isOverlay = target.isPhoto && (tool !== "compare" || chosen === "original");
    const hasHandle = tool === "compare" && (chosen !== "original" || target.isPhoto);
    for (const name of ["hard", "edited", "photo"]) setSource(`view-${name}`, pictures[name]);
    setSource("view-original", target.isPhoto ? target.picture : pictures.original);
    setSource("after", pictures[chosen]);
    const photoBefore = tool === "paint" ? pictures.photo : target.picture;
    setSource("before", isOverlay || chosen === "photo" ? photoBefore : pictures.original);
    $("stage").classList.toggle("overlay", isOverlay && !hasHandle);
    $("stage").classList.toggle("compared", hasHandle);
    $("stage").style.setProperty("--aspect", target.aspect);
    $("view-photo").parentNode.hidden = !target.isPhoto;
    $("view-photo").parentNode.classList.toggle("failed", Boolean(photoError));
    $("brush").hidden = $("brush-canvas").hidden = tool === "compare";
    press(views, (button) => button.dataset.view === chosen);
    press(tools, (button) => button.dataset.tool === tool);
    const notes = new Set([...(masks?.notes ?? []), ...(photo?.notes ?? [])]);
    tell($("parts-messages"), { errors: [maskError ?? photoError].filter(Boolean), notes: [...notes] });
  }

  // An answer for a target that has since been replaced is dropped.
  function lane(path, field, errorField, then) {
    const run = async (state) => {
      const answer = await ask(path, state).catch((error) => error);
      if (shown.target !== state.target) return;
      const hasFailed = answer instanceof Error;
      shown = {
        ...shown,
        [field]: hasFailed ? undefined : answer,
        [errorField]: hasFailed ? answer.message : undefined,
      };
      show();
      if (!hasFailed) then?.(state);
    };
    return new Latest(run, () => ($("stage").ariaBusy = masks.busy || photos.busy));
  }
  const photos = lane("photo", "photo", "photoError");
  const masks = lane("masks", "masks", "maskError", (state) => state.target.isPhoto && photos.ask(state));

  for (const button of [...views, ...tools]) {
    button.onclick = () => {
      [view, tool] = [button.dataset.view ?? view, button.dataset.tool ?? "compare"];
      show();
    };
  }
  $("handle").oninput = () => $("stage").style.setProperty("--split", `${$("handle").value}%`);
  $("handle").oninput();

  const options = classes.map(({ name }, label) => new Option(title(name), label, false, name === "hair"));
  $("brush-class").append(...options, new Option("Wipe paint away", ""));
  attachPen($("brush-canvas"), history, {
    list: () => tool,
    style() {
      const label = $("brush-class").value ? Number($("brush-class").value) : null;
      return { label, width: $("brush-size").value / 512, colour: `${classes[label]?.colour ?? "#ffffff"}99` };
    },
    onFull: (error) => tell($("parts-messages"), { errors: [error] }),
  });

  let asked;
  return () => {
    const { target } = history.state;
    if (!target || asked === history.state) return;
    if (shown?.target !== target) {
      shown = { target };
      show();
    }
    asked = history.state;
    masks.ask(asked);
  };
}
