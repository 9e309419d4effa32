// The Parts tab's result: its four views, the before and after handle, and the brush.

import { Latest } from "./api.js";
import { $, place, placeAround, press, tell, title } from "./dom.js";
import { askParts } from "./faces.js";
import { attachPen } from "./pen.js";

const QUICK_MS = 120; // While photos take longer than this, the mask's change is shown over the last one.

const aspectOf = ([width, height]) => width / height;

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
    const pictures = { ...masks, photo: photo?.photo ?? target.photo?.picture };
    const chosen =
      { correct: "original", paint: "edited" }[tool] ?? (view === "photo" && !target.photo ? "edited" : view);
    const isOverlay = target.photo && (tool !== "compare" || chosen === "original");
    const hasHandle = tool === "compare" && (chosen !== "original" || target.photo);
    for (const name of ["hard", "edited", "photo"]) setSource(`view-${name}`, pictures[name]);
    setSource("view-original", target.photo ? target.picture : pictures.original);
    setSource("after", pictures[chosen]);
    const isUnderPaint = isOverlay && tool === "paint";
    const overlay = isUnderPaint ? pictures.photo : target.picture;
    setSource("before", chosen === "photo" ? target.photo.picture : isOverlay ? overlay : pictures.original);
    $("before").removeAttribute("style");
    if (isUnderPaint) placeAround($("before"), target.photo.box, target.photo.size);
    const isBehind = masks && !photoError && photo?.state !== masks.state;
    $("change").hidden = !(chosen === "photo" && isBehind && shown.isSlow);
    if (!$("change").hidden) place($("change"), target.photo.box, target.photo.size).src = masks.change;
    $("stage").classList.toggle("overlay", isOverlay && !hasHandle);
    $("stage").classList.toggle("compared", hasHandle);
    $("room").style.setProperty("--aspect", chosen === "photo" ? aspectOf(target.photo.size) : target.aspect);
    $("view-photo").parentNode.hidden = !target.photo;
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
      let isSlow = false;
      const timer = setTimeout(() => {
        isSlow = shown.isSlow = true;
        show();
      }, QUICK_MS);
      const answer = await askParts(path, state).catch((error) => error);
      clearTimeout(timer);
      if (field === "photo") shown.isSlow = isSlow;
      if (shown.target !== state.target) return;
      const hasFailed = answer instanceof Error;
      shown = {
        ...shown,
        [field]: hasFailed ? undefined : { ...answer, state },
        [errorField]: hasFailed ? answer.message : undefined,
      };
      show();
      if (!hasFailed) then?.(state);
    };
    return new Latest(run, () => ($("stage").ariaBusy = masks.busy || photos.busy));
  }
  const photos = lane("photo", "photo", "photoError");
  const masks = lane("masks", "masks", "maskError", (state) => state.target.photo && photos.ask(state));

  for (const button of [...views, ...tools]) {
    button.onclick = () => {
      [view, tool] = [button.dataset.view ?? view, button.dataset.tool ?? "compare"];
      show();
    };
  }
  $("clear-strokes").onclick = () => history.commit({ [tool]: [] });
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
