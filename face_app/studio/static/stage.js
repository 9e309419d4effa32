// The Parts tab's result: its four views, the before and after handle, and the brush.

import { Latest } from "./api.js";
import { $, place, placeAround, press, tell, title } from "./dom.js";
import { askParts } from "./faces.js";
import { attachPen } from "./pen.js";

const QUICK_MS = 65; // While photos take longer than this, the mask's change is shown over the last one.

function setSource(id, source) {
  if (source && $(id).getAttribute("src") !== source) $(id).src = source;
}

// What the handle compares a view with, or what lies over it as a guide for the brush.
function showBefore(target, pictures, view, tool) {
  const isOverlay = Boolean(target.photo) && tool !== "compare";
  const isOverPaint = isOverlay && tool === "paint";
  const sources = { photo: target.photo?.picture, original: target.picture };
  setSource("before", isOverPaint ? pictures.photo : (sources[view] ?? pictures.original));
  $("before").removeAttribute("style");
  if (isOverPaint) placeAround($("before"), target.photo.box, target.photo.size);
  $("stage").classList.toggle("overlay", isOverlay);
  $("stage").classList.toggle("compared", tool === "compare" && (view !== "original" || Boolean(target.photo)));
}

function showPictures({ target, masks, photo, photoError, isSlow }, view, tool) {
  const pictures = { ...masks, photo: photo?.photo ?? target.photo?.picture };
  for (const name of ["hard", "edited", "photo"]) setSource(`view-${name}`, pictures[name]);
  setSource("view-original", target.photo ? target.picture : pictures.original);
  setSource("after", pictures[view]);
  showBefore(target, pictures, view, tool);
  const isBehind = masks && !photoError && photo?.state !== masks.state;
  $("change").hidden = !(view === "photo" && isBehind && isSlow);
  if (!$("change").hidden) place($("change"), target.photo.box, target.photo.size).src = masks.change;
  const [width, height] = view === "photo" ? target.photo.size : [target.aspect, 1];
  $("room").style.setProperty("--aspect", width / height);
  $("view-photo").parentNode.hidden = !target.photo;
  $("view-photo").parentNode.classList.toggle("failed", Boolean(photoError));
}

// Returns what asks for the pictures of the history's state.
export function attachStage(classes, history) {
  const [views, tools] = ["view", "tool"].map((kind) => document.querySelectorAll(`[data-${kind}]`));
  let [view, tool] = ["photo", "compare"];
  let shown = null; // The target that the pictures are of, with its `masks`, its `photo`, and what went wrong.

  function show() {
    if (!shown) return;
    const { target, masks, photo, maskError, photoError } = shown;
    const chosen =
      { correct: "original", paint: "edited" }[tool] ?? (view === "photo" && !target.photo ? "edited" : view);
    showPictures(shown, chosen, tool);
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
